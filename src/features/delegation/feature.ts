import { defineFeature } from "../../feature.ts";
import { askCapability } from "./ask.ts";
import { briefOnAgents } from "./briefing.ts";

/** Lets a job ask another agent, wait without a worker, and go on with the answer. */
export const delegationFeature = defineFeature({
  brief: briefOnAgents,
  create: ({ core, jobs }) => ({ capabilities: [askCapability(core, jobs)] }),
});
