import { defineFeature } from "../../feature.ts";
import type { AgentConfig } from "../../kernel/config/agents.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import { requireOwnAgent, requireVersion } from "./check.ts";
import { buildersConfig } from "./config.ts";
import type { Definition } from "./definition.ts";
import { draftVersion } from "./publish.ts";
import { readCapabilities } from "./reads.ts";
import { resolveNow } from "./resolve.ts";
import { repeatDeletedAgents } from "./rows.ts";
import { StoredAgents } from "./snapshot.ts";
import { builderTables } from "./tables.ts";
import { writeCapabilities } from "./writes.ts";

/** Agents and schedules that people make in the app. They are stored with their versions, and join the configuration. */
export const builderFeature = defineFeature({
  config: buildersConfig,
  migrations: { 2: [builderTables] },
  afterRestore: [repeatDeletedAgents],
  create: ({ core }) => createBuilder(core),
});

export type Builder = Awaited<ReturnType<typeof createBuilder>>;

async function createBuilder(core: Core) {
  const { store, config } = core;
  const stored = new StoredAgents(core);
  config.stored = stored;
  await stored.catchUp();
  let stopFollowing = (): void => {};
  return {
    capabilities: [...writeCapabilities({ core, stored }), ...readCapabilities({ core, stored })],
    start() {
      stopFollowing = stored.follow();
    },
    close: () => stopFollowing(),

    /** Returns what a stored version comes to under today's bounds. It checks nobody's rights. */
    async agentOfVersion(name: string, version: number): Promise<AgentConfig> {
      return (await resolveNow(core, store, await requireVersion(store, name, version))).agent;
    },
    /** Returns what `by`'s draft of the agent `name`, or of a new one, comes to. Throws unless they may publish it. */
    async agentOfDraft(by: Principal, definition: Definition, name?: string): Promise<AgentConfig> {
      const current = name === undefined ? undefined : await requireOwnAgent(store, config.current, by, name);
      return (await resolveNow(core, store, await draftVersion(core, store, { definition, by, current }))).agent;
    },
  };
}
