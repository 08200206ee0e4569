import type { Core } from "../../kernel/gate/core.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import { runInRounds } from "../../kernel/rounds.ts";
import type { Service } from "../../kernel/service.ts";
import { followUpCapabilities } from "./follow-ups/capabilities.ts";
import { FOLLOW_UPS } from "./follow-ups/rows.ts";
import { runFollowUps } from "./follow-ups/run.ts";
import { listCapability } from "./list.ts";
import { Scheduler } from "./scheduler.ts";
import { receive, type WebhookResult } from "./webhooks/receive.ts";
import { Refusals } from "./webhooks/refusals.ts";
import type { WebhookRequest } from "./webhooks/signatures.ts";

export interface Triggers extends Service {
  /** Takes one delivery of the webhook with this name. */
  receive(name: string, request: WebhookRequest): Promise<WebhookResult>;
  refusals: Refusals;
}

export function createTriggers(core: Core, { poster }: Jobs) {
  const parts = { core, poster };
  const scheduler = new Scheduler(parts);
  const refusals = new Refusals(core);
  const followUps = runInRounds(core, {
    // A person who leaves a room or is disabled signals `access`.
    topics: [FOLLOW_UPS, "access"],
    failure: "The follow-ups could not be run. They will be tried again shortly.",
    round: () => runFollowUps(parts),
  });
  return {
    capabilities: [listCapability(core, refusals), ...followUpCapabilities(core)],
    receive: (name, request) => receive(parts, refusals, name, request),
    refusals,
    start() {
      followUps.start();
      core.config.onChange(() => scheduler.check());
      return scheduler.check();
    },
    sweep: (now) => refusals.sweep(now),
    close: async () => void (await Promise.all([scheduler.close(), followUps.close(), refusals.close()])),
  } satisfies Triggers;
}
