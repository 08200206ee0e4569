import { defineFeature } from "../../feature.ts";
import { runStatement } from "../../kernel/store/restore-steps.ts";
import { triggersChannel } from "./channel.ts";
import { triggersConfig } from "./config.ts";
import { followUpRestoreSteps } from "./follow-ups/rows.ts";
import { briefOnFollowUp } from "./follow-ups/run.ts";
import { createTriggers } from "./service.ts";
import { followUpTables, refusalTables, triggerTables } from "./tables.ts";

/** Messages that a schedule, a follow-up or a webhook posts. */
export const triggersFeature = defineFeature({
  prefixes: ["triggers"],
  config: triggersConfig,
  migrations: { 1: [triggerTables], 2: [refusalTables, followUpTables] },
  channel: triggersChannel,
  // The ticks that fell after the backup may have run already.
  afterRestore: [
    runStatement((db, $) => db.updateTable("triggers").set({ settledAt: $.now }).where("settledAt", "<", $.now)),
    ...followUpRestoreSteps,
  ],
  brief: briefOnFollowUp,
  create: ({ core, jobs }) => createTriggers(core, jobs),
  async routes(triggers) {
    const { webhookDoor } = await import("./webhooks/routes.ts");
    return { doors: [(app, parts) => webhookDoor(app, parts, triggers)] };
  },
});
