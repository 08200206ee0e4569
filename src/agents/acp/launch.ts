import { mkdir, realpath } from "node:fs/promises";
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { McpServer } from "@agentclientprotocol/sdk";
import { envFileBeside } from "../../config/load.ts";
import { WardroomError } from "../../errors.ts";
import type { Core } from "../../gate/core.ts";
import type { Work } from "../../jobs/work.ts";
import { packageRoot } from "../../version.ts";
import type { Launch } from "./child.ts";
import type { Abilities } from "./session.ts";

export async function launchOf(core: Core, work: Work): Promise<Launch> {
  const { directory } = core.config.current;
  const { acp = [], sandbox = [], env, workspace = join("workspaces", work.job.agent) } = work.agent;
  const jail = located(sandbox, directory);
  const cwd = await workspaceAt(resolve(directory, workspace), core, jail[0]);
  const own = { WARDROOM_URL: core.localUrl(), WARDROOM_TOKEN: await work.token() };
  const filled = Object.entries(env).map(([name, value]) => [
    name,
    value.replace(/\$\{(WARDROOM_URL|WARDROOM_TOKEN)\}/g, (_, key: keyof typeof own) => own[key]),
  ]);
  // A relative entry would find the sandbox's own programs in the workspace, where the agent writes.
  const PATH = (core.env.PATH ?? "/usr/bin:/bin").split(delimiter).filter(isAbsolute).join(delimiter);
  return { command: [...jail, ...located(acp, directory)], cwd, env: { PATH, ...Object.fromEntries(filled), ...own } };
}

/** Every agent takes an MCP server on stdio; only some take one over HTTP. */
export function wardroomServer({ env }: Launch, { mcpCapabilities }: Abilities): McpServer {
  const name = "wardroom";
  if (mcpCapabilities.http === true) {
    const headers = [{ name: "Authorization", value: `Bearer ${env.WARDROOM_TOKEN}` }];
    return { type: "http", name, url: `${env.WARDROOM_URL}/mcp`, headers };
  }
  return {
    name,
    command: process.execPath,
    args: [join(packageRoot, "dist", "bin.js"), "mcp"],
    env: ["WARDROOM_URL", "WARDROOM_TOKEN"].map((name) => ({ name, value: env[name] as string })),
  };
}

/** The child starts in its workspace, so what is relative to the configuration file is spelled out. */
function located(command: readonly string[], directory: string): string[] {
  return command.map((word, index) =>
    /^\.\.?\//.test(word) || (index === 0 && word.includes("/")) ? resolve(directory, word) : word,
  );
}

/** A sandbox opens the workspace to the agent, so nothing that guards against the agent may be in it. */
async function workspaceAt(path: string, { config, data }: Core, sandbox: string | undefined): Promise<string> {
  const workspace = await mkdir(path, { recursive: true, mode: 0o700 })
    .then(() => realpath(path))
    .catch((cause) => {
      throw new WardroomError("UNAVAILABLE", "Its workspace could not be made. Check its workspace key.", { cause });
    });
  const { file } = config.current;
  const guarded = {
    "the data folder": data,
    "the configuration": file,
    "the .env file": envFileBeside(file),
    "Wardroom's own program": packageRoot,
    ...(sandbox && isAbsolute(sandbox) && { "its sandbox command": sandbox }),
  };
  for (const [name, place] of Object.entries(guarded)) {
    if ((await placesOf(place)).some((it) => !/^\.\.(\/|$)/.test(relative(workspace, it)))) {
      throw new WardroomError("DENIED", `Its workspace holds ${name}. Give it a workspace of its own.`);
    }
  }
  return workspace;
}

/** For a link, both where it stands and where it leads. */
function placesOf(path: string): Promise<string[]> {
  const stands = realpath(dirname(path)).then((folder) => join(folder, basename(path)));
  return Promise.all([stands, realpath(path)].map((place) => place.catch(() => path)));
}
