import { posix } from "node:path";
import { decodeBytesToUtf8, defineCommand, type ExecResult, type IFileSystem, latin1FromBytes } from "just-bash";

// The library's `js-exec` is QuickJS with some of Node's modules. Scripts and models expect `node`, so this adds what
// an ordinary script takes for granted. QuickJS has no `eval` here, so a script's own modules are appended to it.

/** Runs before every program. The library can only print whole lines, so the end of an unfinished one waits. */
export const JAVASCRIPT_START = String.raw`
process.argv.unshift("node");
{
  const fs = require("fs");
  const { readFileSync } = fs;
  fs.readFileSync = (file, ...rest) => readFileSync(file === 0 ? "/dev/stdin" : file, ...rest);
  const { exit } = process;
  const streams = [["stdout", "log"], ["stderr", "error"]].map(([name, method]) => {
    const print = console[method];
    let pending = "";
    const write = (text) => {
      const lines = (pending + text).split("\n");
      pending = lines.pop();
      if (lines.length > 0) print(lines.join("\n"));
      return true;
    };
    const flush = () => pending && write("\n");
    console[method] = (...values) => (flush(), print(...values));
    return (process[name] = { write, flush });
  });
  globalThis.finishProgram = (code = process.exitCode) => {
    for (const stream of streams) stream.flush();
    if (code) exit(code);
  };
  process.exit = (code) => (finishProgram(code), exit(0));
  globalThis.requireFor = (modules, cache, links) => Object.assign((name) => {
    const path = links[name];
    if (!path) return globalThis.require(name);
    if (cache[path]) return cache[path].exports;
    const module = (cache[path] = { exports: {} });
    const { run, links: own } = modules[path];
    run(module, module.exports, requireFor(modules, cache, own), path, path.replace(/\/[^/]*$/, ""));
    return module.exports;
  }, { main: cache.main });
}
`;

const SHEBANG = /^\uFEFF?(#!.*)?/;
const MODULE_SYNTAX = /^\s*(import\s*[\w{*"']|export\s)/m;
const LOCAL_REQUIRE = /\brequire\(\s*["'](\.{0,2}\/[^"']+)["']\s*\)/g;
const URL_IMPORT = /import\s*\{\s*fileURLToPath\s*\}\s*from\s*["'](node:)?url["']/;
const LOCAL_IMPORT = /(\b(?:from|import)\s*\(?\s*["'])(\.{1,2}\/[^"']+)/g;

export const nodeCommand = defineCommand("node", async (given, { exec, fs, cwd, stdin }) => {
  const run = (...args: string[]) => exec?.("js-exec", { cwd, args }) as Promise<ExecResult>;
  const [first = "-", ...rest] = given.filter((it, at) => at > 0 || !/^--(input-type|no-|experimental)/.test(it));
  await fs.writeFile("/dev/stdin", latin1FromBytes(stdin), "latin1");
  if (/^-(v|-version)$|\.m?ts$/.test(first)) return run(first === "-v" ? "-V" : first, ...rest);

  const isInline = first === "-e" || first === "--eval";
  const path = posix.resolve(cwd, isInline || first === "-" ? "[eval]" : first);
  if (!isInline && first !== "-" && !(await fs.exists(path)))
    return { stdout: "", stderr: `node: Cannot find module '${path}'\n`, exitCode: 1 };
  const text = isInline ? (rest.shift() ?? "") : first === "-" ? decodeBytesToUtf8(stdin) : await fs.readFile(path);
  const source = text.replace(SHEBANG, "");
  // What is put before the source has no line of its own, so that errors give the source's line numbers.
  const start = `process.argv.splice(1, 1, ...${JSON.stringify(isInline ? rest : [path, ...rest])});`;
  const isModule = path.endsWith(".mjs") || MODULE_SYNTAX.test(source);
  const program = isModule ? asModule(source, path) : await asCommonJs(fs, source, path);
  return run(...(isModule ? ["-m"] : []), "-c", `${start}${program}\n;finishProgram();`);
});

function asModule(source: string, path: string): string {
  return source
    .replace(URL_IMPORT, 'const fileURLToPath = (url) => decodeURIComponent(String(url).replace("file://", ""));')
    .replace(LOCAL_IMPORT, (_, before, name) => before + posix.resolve(path, "..", name))
    .replaceAll("import.meta.url", JSON.stringify(`file://${path}`))
    .replaceAll("import.meta.dirname", JSON.stringify(posix.dirname(path)));
}

async function asCommonJs(fs: IFileSystem, source: string, path: string): Promise<string> {
  const sources = new Map([[path, source]]);
  const entries: string[] = [];
  for (const [file, text] of sources) {
    const links: Record<string, string> = {};
    for (const [, name = ""] of text.matchAll(LOCAL_REQUIRE)) {
      const found = await resolveModule(fs, posix.resolve(file, "..", name));
      if (found) links[name] = found;
      if (found && !sources.has(found)) sources.set(found, (await fs.readFile(found)).replace(SHEBANG, ""));
    }
    const body = file === path ? "" : file.endsWith(".json") ? `module.exports = ${text}` : text;
    const run = `run(module, exports, require, __filename, __dirname) {${body}\n}`;
    entries.push(`${JSON.stringify(file)}: { links: ${JSON.stringify(links)}, ${run} }`);
  }
  const [name, folder] = [path, posix.dirname(path)].map((it) => JSON.stringify(it));
  const start =
    `let module = { exports: {} }, { exports } = module, __filename = ${name}, __dirname = ${folder}, ` +
    `require = requireFor(localModules(), { main: module, ${name}: module }, localModules()[${name}].links);`;
  return `{ ${start} {${source}\n}}\nfunction localModules() { return { ${entries.join(",\n")} }; }`;
}

async function resolveModule(fs: IFileSystem, path: string): Promise<string | undefined> {
  for (const file of [path, `${path}.js`, `${path}.json`, `${path}/index.js`])
    if ((await fs.exists(file)) && (await fs.stat(file)).isFile) return file;
  return undefined;
}
