import { defineFeature } from "../../feature.ts";
import { runWhileConfigured } from "../bridge/on-demand.ts";
import { slackChannel } from "./channel.ts";
import { slackConfig } from "./config.ts";
import { sweepSlackTables } from "./sweep.ts";
import { slackRestoreSteps, slackTables } from "./tables.ts";

/**
 * Channels and direct messages of a Slack workspace, in which agents take part through one app. It has no capabilities
 * and reserves no prefix, so a tool server can be named `slack`.
 */
export const slackFeature = defineFeature({
  config: slackConfig,
  channel: slackChannel,
  migrations: { 2: [slackTables] },
  afterRestore: slackRestoreSteps,
  create: (kernel) => ({
    capabilities: [],
    sweep: (now: number) => sweepSlackTables(kernel.core.store, now),
    ...runWhileConfigured(kernel.core, {
      name: "Slack",
      settings: () => kernel.core.config.current.slack,
      start: async (settings) => (await import("./slack-app.ts")).startSlackApp(kernel, settings),
    }),
  }),
  async routes({ instance }) {
    const { slackDoor } = await import("./routes.ts");
    return { doors: [(app, parts) => slackDoor(app, parts, async (body) => (await instance()).receive(body))] };
  },
});
