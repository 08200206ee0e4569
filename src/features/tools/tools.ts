import { isDeepStrictEqual } from "node:util";
import type { Capability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { ToolServerConfig } from "./config.ts";
import { healthCapability } from "./health.ts";
import { namesCapability } from "./names.ts";
import { Connections } from "./oauth/connections.ts";
import { PersonalServer } from "./oauth/personal-server.ts";
import { Pins } from "./pins.ts";
import { ResultPages } from "./result-pages.ts";
import { reviewCapabilities, type WithServer } from "./review.ts";
import type { ToolServer } from "./server.ts";
import { SharedServer } from "./shared-server.ts";

export interface Tools {
  capabilities: Capability[];
  connections: Connections;
  /** Begins to connect to the servers whose name passes `wanted`, and returns without waiting for them. */
  start(wanted?: (server: string) => boolean): void;
  running(): ToolServer[];
  close(): Promise<void>;
}

export async function openTools(core: Core) {
  const servers = new Map<string, ToolServer>();
  const stopping = new Map<string, Promise<void>>();
  const pins = new Pins(core, () => {
    for (const server of servers.values()) server.update();
  });
  await pins.open();
  const parts = { core, pins, pages: new ResultPages(core) };
  const asked = new Set<string>();
  let all = false;
  let closed = false;

  function build(name: string, config: ToolServerConfig): ToolServer {
    const Server = config.oauth ? PersonalServer : SharedServer;
    return new Server(parts, name, config, stopping.get(name));
  }

  function stop(name: string): void {
    stopping.set(name, (servers.get(name) as ToolServer).close());
    servers.delete(name);
  }

  /** Starts, stops and restarts only the servers whose way of connecting has changed. */
  function reconcile(): void {
    if (closed) return;
    const configured = new Map(Object.entries(core.config.current.tools));
    for (const [name, server] of servers) {
      const config = configured.get(name);
      if (!config || !isDeepStrictEqual(connectionSettings(config), connectionSettings(server.config))) stop(name);
      if (!config) core.catalog.offer(name, undefined);
    }
    for (const [name, config] of configured) {
      if (!all && !asked.has(name)) continue;
      pins.watch();
      const server = servers.get(name) ?? build(name, config);
      if (!isDeepStrictEqual(server.config, config)) server.config = config;
      servers.set(name, server);
      server.update();
    }
  }
  core.config.onChange(reconcile);

  function start(wanted?: (server: string) => boolean): void {
    const fresh = Object.keys(core.config.current.tools).filter(
      (name) => !servers.has(name) && (wanted?.(name) ?? true),
    );
    for (const name of fresh) asked.add(name);
    all ||= !wanted;
    if (fresh.length > 0) reconcile();
  }

  function started(wanted?: (server: string) => boolean): ToolServer[] {
    start(wanted);
    return [...servers.values()];
  }

  const withServer: WithServer = (name, use) => {
    const running = servers.get(name);
    if (running) return use(running);
    const server = build(name, core.config.current.tools[name] as ToolServerConfig);
    return use(server).finally(() => server.close());
  };

  const connections = new Connections(core, () =>
    started((name) => core.config.current.tools[name]?.oauth !== undefined).filter(
      (it) => it instanceof PersonalServer,
    ),
  );

  return {
    capabilities: [
      parts.pages.capability(),
      healthCapability(core, started),
      namesCapability(core, started),
      ...reviewCapabilities(parts, withServer),
      ...connections.capabilities(),
    ],
    connections,
    start,
    running: () => [...servers.values()],
    async close() {
      closed = true;
      pins.close();
      parts.pages.close();
      for (const name of servers.keys()) stop(name);
      await Promise.all(stopping.values());
    },
  } satisfies Tools;
}

function connectionSettings({
  trusted,
  classification,
  reads,
  writes,
  openWorld,
  resultCharacters,
  ...connection
}: ToolServerConfig): object {
  return connection;
}
