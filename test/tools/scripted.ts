import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const SCRIPT = fileURLToPath(new URL("../fixtures/tool-server-stdio.js", import.meta.url));

export const scripted = (...args) => [process.execPath, SCRIPT, ...args];

/** What the scripted servers recorded: "pids" or "calls". */
export function recorded({ folder }, name) {
  const file = join(folder, name);
  return existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : [];
}

export const textOf = (result) => result.content[0].text;

/** Answers a request in place of the tool server, as an `intercept`. */
export function answer(response, { id }, result) {
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  return true;
}

/** The caller's catalog: `{capabilities, unavailable}`, and each capability under its name. */
export async function catalogOf(client) {
  const catalog = await (await client.request("/rpc")).json();
  return { ...Object.fromEntries(catalog.capabilities.map((it) => [it.name, it])), ...catalog };
}

/** The status and message of a refused call. */
export async function refusal(client, name, input) {
  const { status, body } = await client.attempt(name, input);
  return `${status} ${body.error?.message}`;
}
