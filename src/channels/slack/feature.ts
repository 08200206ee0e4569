import { z } from "zod";
import { defineFeature } from "../../feature.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { runWhileConfigured } from "../bridge/on-demand.ts";
import { Finding } from "../bridge/results.ts";
import { slackChannel } from "./channel.ts";
import { requireSlackConfig, slackConfig } from "./config.ts";
import { sweepSlackTables } from "./sweep.ts";
import { slackRestoreSteps, slackTables } from "./tables.ts";

/** Channels and direct messages of a Slack workspace, in which agents take part through one app. */
export const slackFeature = defineFeature({
  prefixes: ["slack"],
  config: slackConfig,
  channel: slackChannel,
  migrations: { 2: [slackTables] },
  afterRestore: slackRestoreSteps,
  create: (kernel) => ({
    capabilities: [doctorCapability(kernel.core)],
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

function doctorCapability(core: Core) {
  return defineCapability({
    name: "slack_doctor",
    summary: "Check the Slack app's tokens and scopes, and say what is wrong.",
    effect: "read",
    access: "admins",
    input: z.object({}),
    result: z.object({ findings: z.array(Finding) }),
    async run() {
      const settings = requireSlackConfig(core.config.current);
      return { findings: await (await import("./admin/doctor.ts")).examine(core, settings) };
    },
  });
}
