import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { ServerOptions } from "node:https";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { resolve } from "node:path";
import { createSecureContext, type Server as TlsServer } from "node:tls";
import type { FastifyInstance } from "fastify";
import { every, MINUTE, SECOND } from "../kernel/clock.ts";
import { isLoopback } from "../kernel/config/fields.ts";
import { type Config, parseListen } from "../kernel/config/schema.ts";
import { messageOf, WardroomError } from "../kernel/errors.ts";
import type { Core } from "../kernel/gate/core.ts";
import type { CertificatePair } from "./config.ts";

/** How long requests that are under way get to finish when the server closes. */
const CLOSE_MS = 5 * SECOND;

export interface Listener {
  /** The configuration key that holds its address, for error messages. */
  key: string;
  address: string;
  /** Makes it serve TLS. */
  pair?: ((config: Config) => CertificatePair) | undefined;
  requestCert?: boolean;
}

export interface Server {
  port: number;
  close(): Promise<void>;
}

export async function listen(
  { config, clock, log }: Core,
  { key, address, pair, requestCert = false }: Listener,
  createApp: (https: ServerOptions | null) => FastifyInstance,
): Promise<Server> {
  const pems = pair && (() => readPair(pair(config.current), config.current));
  // A client certificate is judged at each request, by its fingerprint, so no authority needs to vouch for it.
  const app = createApp(pems ? { ...pems(), requestCert, rejectUnauthorized: false } : null);
  const { host, port } = parseListen(address);
  const sockets = new Set<Socket>();
  app.server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  await app.ready();
  try {
    // Given "localhost", Fastify would open its own second server for IPv6, which nothing here watches or drains.
    await app.listen({ host: host === "localhost" ? "127.0.0.1" : host, port });
  } catch (cause) {
    await app.close();
    const busy = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
    const reason = busy
      ? `port ${port} is already in use. Stop what uses it, or`
      : `${messageOf(cause)}. To use another address,`;
    throw new WardroomError(
      "UNAVAILABLE",
      `Cannot listen on ${address}: ${reason} change ${key} in ${config.current.file}.`,
    );
  }
  const closeIpv6 = host === "localhost" ? await listenOnIpv6Loopback(app, log) : undefined;
  if (!pems && !isLoopback(host))
    log.warn(`Listening on ${host}, which other machines can reach. Put TLS in front of it, and set publicUrl.`);
  const stopRenewing =
    pems &&
    every(clock, MINUTE, () => {
      try {
        (app.server as unknown as TlsServer).setSecureContext(pems());
      } catch (error) {
        log.warn(`${messageOf(error)} The earlier certificate stays in use.`);
      }
    });
  return {
    port: (app.server.address() as AddressInfo).port,
    async close() {
      stopRenewing?.();
      const cutOff = setTimeout(() => {
        for (const socket of sockets) socket.destroy();
      }, CLOSE_MS);
      const sweep = setInterval(() => {
        app.server.closeIdleConnections();
        // Browsers open connections ahead of need, which Node does not count as idle.
        for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
      }, 20);
      await Promise.all([closeIpv6?.(), app.close()]);
      clearTimeout(cutOff);
      clearInterval(sweep);
    },
  };
}

/** A client may take `localhost` to mean ::1, so connections there go to the same server. Returns how to stop that. */
async function listenOnIpv6Loopback({ server }: FastifyInstance, log: Core["log"]): Promise<() => Promise<unknown>> {
  const { port } = server.address() as AddressInfo;
  const ipv6 = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => server.emit("connection", socket));
  await once(ipv6.listen(port, "::1"), "listening").catch(({ code }: NodeJS.ErrnoException) => {
    // Any other error means that this machine has no IPv6.
    if (code === "EADDRINUSE")
      log.warn(`Another program listens on [::1]:${port}, and a browser may reach it instead.`);
  });
  return () => new Promise((closed) => ipv6.close(closed));
}

function readPair(pair: CertificatePair, { directory }: Config): { cert: Buffer; key: Buffer } {
  try {
    const pems = { cert: readFileSync(resolve(directory, pair.cert)), key: readFileSync(resolve(directory, pair.key)) };
    createSecureContext(pems);
    return pems;
  } catch (cause) {
    const message = `${pair.cert} and ${pair.key} must be a certificate and its key, as PEM: ${messageOf(cause)}.`;
    throw new WardroomError("INVALID_INPUT", message);
  }
}
