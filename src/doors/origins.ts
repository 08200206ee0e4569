import type { IncomingHttpHeaders } from "node:http";
import { isLoopback } from "../config/fields.ts";
import { type Config, parseListen } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";

/** Refuses a name that may have been rebound to us, and any page but our own. */
export function checkOrigin(
  { host = "", origin }: IncomingHttpHeaders,
  localAddress: string | undefined,
  config: Config,
): void {
  const name = host
    .replace(/:\d+$/, "")
    .replace(/^\[|\]$/g, "")
    .toLowerCase();
  const known =
    isLoopback(name) ||
    name === localAddress?.replace(/^::ffff:/, "") ||
    name === parseListen(config.listen).host.toLowerCase() ||
    (config.publicUrl && name === new URL(config.publicUrl).hostname.replace(/^\[|\]$/g, ""));
  if (!known)
    throw new WardroomError(
      "DENIED",
      "This Host is not one of the server's names. Set publicUrl in the configuration.",
    );
  if (
    origin === undefined ||
    origin === `http://${host}` ||
    (config.publicUrl && origin === new URL(config.publicUrl).origin)
  )
    return;
  throw new WardroomError(
    "DENIED",
    "Requests from another Origin are refused. If this is the server's own address, set publicUrl.",
  );
}
