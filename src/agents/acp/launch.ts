import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { McpServer } from "@agentclientprotocol/sdk";
import type { Core } from "../../gate/core.ts";
import type { Work } from "../../jobs/work.ts";
import { packageRoot } from "../../version.ts";
import type { Launch } from "./child.ts";
import type { Abilities } from "./session.ts";
import { placesOf, privatePaths, workspaceAt } from "./workspace.ts";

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
  const hints = jail.length > 0 ? await sandboxHints(core) : {};
  const command = [...jail, ...located(acp, directory)];
  return { command, cwd, env: { PATH, ...Object.fromEntries(filled), ...own, ...hints } };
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

/** Tells a sandbox command what the stdio bridge needs to read, and what must stay out of sight. One path a line. */
async function sandboxHints(core: Core): Promise<Record<string, string>> {
  const own = ["dist", "package.json", "node_modules"].map((name) => join(packageRoot, name));
  const hoisted = basename(dirname(packageRoot)) === "node_modules" ? [dirname(packageRoot)] : [];
  const hidden = await Promise.all(Object.values(privatePaths(core)).map(placesOf));
  return {
    WARDROOM_SANDBOX_READ: [process.execPath, ...hoisted, ...own].join("\n"),
    WARDROOM_SANDBOX_PRIVATE: [...new Set(hidden.flat())].join("\n"),
  };
}
