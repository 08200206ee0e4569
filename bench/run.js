// npm run bench [-- GROUP...]. docs/performance.md gives the method.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cpus } from "node:os";
import { delimiter } from "node:path";
import { startPostgres, startRelay } from "./postgres.js";
import { cleanUpAfter } from "./processes.js";
import { here, limits } from "./wardroom.js";

const install = (made, command) =>
  existsSync(here(made)) || execSync(command, { cwd: here("."), stdio: ["ignore", 2, 2] });
const nodePeers = () => install("node_modules/@dbos-inc", "npm ci --ignore-scripts");
function ntfy() {
  install("../.cache/ntfy", "micromamba create -y -q -p ../.cache/ntfy -c conda-forge ntfy");
  process.env.PATH += delimiter + here("../.cache/ntfy/bin");
}

/** Each group of rows, with what installs its peers. */
const groups = {
  start() {},
  rooms: ntfy,
  subscribers() {},
  mentions() {},
  agents() {},
  loop() {},
  workspace() {},
  transcripts() {},
  standing() {},
  library() {},
  board() {},
  growth() {},
  overload() {},
  bystander() {},
  soak() {},
  a2a() {},
  matrix() {},
  slack() {},
  backlog() {},
  cluster() {},
  far() {
    ntfy();
    nodePeers();
  },
  web() {},
  search() {},
  retrieval() {
    install("../.cache/gensim", "python3 -m pip install -q --no-deps --target ../.cache/gensim gensim==4.4.0");
    install(
      "../.cache/transformers",
      "npm install --prefix ../.cache/transformers --ignore-scripts @huggingface/transformers@3",
    );
  },
  tools: nodePeers,
  models() {
    nodePeers();
    install(
      "../.cache/litellm/bin/litellm",
      "python3 -m venv ../.cache/litellm && ../.cache/litellm/bin/pip install -q 'litellm[proxy]==1.108.22'",
    );
  },
};

// The soak takes half an hour, and runs only when it is named.
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(groups).filter((name) => name !== "soak");
const unknown = chosen.find((name) => !Object.hasOwn(groups, name));
if (unknown) throw new Error(`There is no group "${unknown}". Use any of: ${Object.keys(groups).join(", ")}.`);

console.log(
  `Node ${process.version}, ${cpus().length} cores (${cpus()[0].model}), ${process.env.BENCH_POSTGRES ? "PostgreSQL" : "SQLite"}`,
);
console.log(`Raised limits: ${JSON.stringify(limits)}`);
await cleanUpAfter(async () => {
  if (["own", "far"].includes(process.env.BENCH_POSTGRES)) {
    const { url } = await startPostgres();
    process.env.BENCH_POSTGRES = process.env.BENCH_POSTGRES === "far" ? (await startRelay(url, 1)).url : url;
  }
  for (const name of chosen) {
    groups[name]();
    await cleanUpAfter((await import(`./rows/${name}.js`)).default);
  }
});
