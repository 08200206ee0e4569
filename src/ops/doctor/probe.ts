import { type Clock, SECOND } from "../../kernel/clock.ts";
import { connectionsTo } from "../../kernel/outbound/connections.ts";
import { withUserAgent } from "../../kernel/outbound/user-agent.ts";
import { doctorLimits } from "./limits.ts";

interface Probe {
  method?: string | undefined;
  headers?: Record<string, string>;
  body?: string;
  seconds?: number;
}

/**
 * Returns the HTTP status of one request, or why there was none. It takes the same route as real calls, and reads no
 * body.
 */
export async function statusAt(
  clock: Clock,
  url: string,
  { method = "GET", headers = {}, body: sent, seconds = doctorLimits.probeSeconds }: Probe = {},
): Promise<number | string> {
  const { origin, pathname, search } = new URL(url);
  const connections = connectionsTo(url);
  const late = Object.assign(new Error("No answer came in time."), { code: "timeout" });
  const cancel = clock.after(seconds * SECOND, () => void connections.destroy(late));
  try {
    const { statusCode, body } = await connections.request({
      origin,
      path: pathname + search,
      method,
      body: sent ?? null,
      headers: withUserAgent(headers),
    });
    body.on("error", () => {});
    return statusCode;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code ?? "no answer";
  } finally {
    cancel();
    await connections.destroy();
  }
}
