import { defineCommand, type SimpleCommandNode, type TransformPlugin } from "just-bash";
import { nodeCommand } from "./javascript.ts";
import { pythonCommands } from "./python.ts";

const offline = (name: string) =>
  defineCommand(name, async () => ({
    stdout: "",
    stderr: `${name}: The workspace has no network, and nothing can be installed. Use what the languages have built in.\n`,
    exitCode: 127,
  }));

export const languageCommands = [
  ...pythonCommands,
  nodeCommand,
  ...["pip", "pip3", "uv", "npm", "npx", "apt", "apt-get", "curl", "wget", "git"].map(offline),
];

/** The library runs every executable file as a shell script. This runs `./tool.py` as `python3 ./tool.py`. */
export const runScriptsByExtension: TransformPlugin = {
  name: "run-scripts-by-extension",
  transform({ ast }) {
    visit(ast);
    return { ast };
  },
};

function visit(node: unknown): void {
  if (typeof node !== "object" || node === null) return;
  for (const child of Object.values(node)) visit(child);
  const command = node as SimpleCommandNode;
  if (command.type !== "SimpleCommand" || !command.name) return;
  const last = command.name.parts.at(-1);
  const end = last?.type === "DoubleQuoted" ? last.parts.at(-1) : last;
  const name = end?.type === "Literal" || end?.type === "SingleQuoted" ? end.value : "";
  const program = name.endsWith(".py") ? "python3" : /\.m?[jt]s$/.test(name) ? "node" : undefined;
  if (!program) return;
  command.args.unshift(command.name);
  command.name = { type: "Word", parts: [{ type: "Literal", value: program }] };
}
