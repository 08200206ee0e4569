import { SocketModeClient } from "@slack/socket-mode";
import { type Clock, SECOND, sleep } from "../../../kernel/clock.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { connectionsTo } from "../../../kernel/outbound/connections.ts";
import { mayBeProxied } from "../../../kernel/outbound/proxy.ts";
import { RetryQueue } from "../../../kernel/retry-queue.ts";
import type { SlackConfig } from "../config.ts";
import { asSlackError, clientOptions, silentLogger } from "./client.ts";

/** Keeps a connection that is closed as soon as it opens from becoming a busy loop. */
const RECONNECT_GAP_MS = 250;

interface Listener {
  /** Resolves once what Slack sent is stored. */
  receive(body: unknown): Promise<void>;
  onReconnect(): void;
}

/** Keeps a Socket Mode connection open until the returned function is called. */
export function openSocket(
  core: Core,
  settings: SlackConfig,
  appToken: string,
  listener: Listener,
): () => Promise<void> {
  const client = new SocketModeClient({
    appToken,
    logger: silentLogger,
    clientOptions: clientOptions(settings),
    // When the SDK reconnects by itself, a network failure or a revoked token becomes an unhandled rejection.
    autoReconnectEnabled: false,
    ...(mayBeProxied(new URL(settings.apiUrl)) && { dispatcher: connectionsTo(settings.apiUrl) }),
  });
  const closing = new AbortController();
  let wasLost = false;
  const connections = new RetryQueue(core, {
    description: "connect to Slack by Socket Mode",
    async run() {
      if (wasLost) await sleep(core.clock, RECONNECT_GAP_MS, closing.signal);
      await connect(client, core.clock, 2 * settings.timeoutSeconds * SECOND).catch((error) => {
        wasLost = true;
        throw asSlackError(error, "slack.appToken");
      });
      if (wasLost) listener.onReconnect();
      client.once("disconnected", () => {
        wasLost = true;
        connections.add();
      });
    },
  });
  client.on("slack_event", ({ body, ack }: { body: unknown; ack(): Promise<void> }) => {
    listener
      .receive(body)
      .then(() => ack())
      .catch((err) => core.log.warn({ err }, "A Slack event was not acknowledged, so Slack will send it again."));
  });
  connections.add();

  return async () => {
    const closed = connections.close();
    closing.abort();
    await Promise.all([closed, client.disconnect()]);
  };
}

/** The SDK would wait for ever on a socket that opens and never says hello. */
function connect(client: SocketModeClient, clock: Clock, timeoutMs: number): Promise<unknown> {
  const cancel = clock.after(timeoutMs, () => void client.disconnect());
  return client.start().finally(cancel);
}
