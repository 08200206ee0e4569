import { z } from "zod";
import type { AgentKind } from "../../kernel/config/agents.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";

const agentKeys = {
  function: z
    .literal(true)
    .optional()
    .describe("Makes this a function in your own program. `createWardroom` sets it for each that it is given."),
};

export const functionKind: AgentKind = { name: "function", key: "function", delegates: true };

export const functionConfig: ConfigSection = { agentKind: functionKind, agentKeys };

declare module "../../kernel/config/agents.ts" {
  interface FeatureAgentKeys extends Readonly<typeof agentKeys> {}
}
