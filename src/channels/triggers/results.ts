import { z } from "zod";
import { Timestamp } from "../../kernel/gate/results.ts";

export const Refusal = z.object({
  cause: z.enum(["credential", "stale", "size", "repeat", "filtered", "condition", "owner"]),
  reason: z.string().describe("Why the latest one was refused."),
  count: z.int(),
  lastAt: Timestamp,
});
export type Refusal = z.infer<typeof Refusal>;

export const TriggerView = z.object({
  id: z.string().optional().describe("For a follow-up, which `triggers_cancel` can end. It is also its name."),
  name: z.string(),
  scheduledBy: z.string().optional().describe("The agent that made the follow-up for its owner."),
  owner: z.string(),
  room: z.string(),
  text: z.string(),
  cron: z.string().optional().describe("For a schedule, with `timezone` and `nextAt`."),
  timezone: z.string().optional(),
  nextAt: Timestamp.optional(),
  url: z.string().optional().describe("For a webhook."),
  refused: z.array(Refusal).optional().describe("For a webhook: the deliveries that asked nothing, by cause."),
  ranAt: Timestamp.optional(),
  problem: z.string().optional(),
});
export type TriggerView = z.infer<typeof TriggerView>;
