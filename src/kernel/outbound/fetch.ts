import type { Dispatcher } from "undici";
import { mayBeProxied } from "./proxy.ts";
import { withUserAgent } from "./user-agent.ts";

let proxied: Dispatcher | undefined;

/** Calls `fetch` with Wardroom's User-Agent, through `HTTPS_PROXY` where that applies. */
export async function fetchOutside(address: string, given: RequestInit): Promise<Response> {
  // `fetch` adds the length itself, and once undici is loaded it refuses a request that has it twice.
  const { "content-length": _, ...headers } = Object.fromEntries(new Headers(given.headers));
  const init = { ...given, headers: withUserAgent(headers) };
  if (!mayBeProxied(new URL(address))) return fetch(address, init);
  proxied ??= (await import("./connections.ts")).connectionsTo(address);
  return fetch(address, { ...init, dispatcher: proxied } as unknown as RequestInit);
}
