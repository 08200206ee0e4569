import { z } from "zod";
import { modelNamed, ReasoningEffort } from "../../features/models/config.ts";
import type { AgentKind } from "../../kernel/config/agents.ts";
import { matches } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import { suggest } from "../../kernel/config/suggest.ts";
import { Period } from "../../kernel/rooms/periods.ts";

export const modelAgentKeys = {
  model: z.string().optional().describe("Makes this a model agent: Wardroom runs its loop on this model."),
  instructions: z.string().optional().describe("What the model is told. Instructions grant and forbid nothing."),
  reasoning: ReasoningEffort.optional().describe("How hard its model thinks. Default: the model's own setting."),
  temperature: z
    .number()
    .min(0)
    .max(2)
    .optional()
    .describe("How much its model's answers vary. A model that refuses a temperature is asked without it."),
  maxOutputTokens: z
    .int()
    .min(16)
    .max(10_000_000)
    .optional()
    .describe("The most tokens of one turn of its model, reasoning included."),
  keepTranscripts: Period.optional().describe(
    "How long to keep what its model was sent and said in each job, such as 7d. Default: no transcripts are kept.",
  ),
};

export const modelKind: AgentKind = {
  name: "model",
  key: "model",
  insideGate: true,
  delegates: true,
  ceilingOf: ({ model }, { models }) => (model ? modelNamed(models, model)?.ceiling : undefined),
};

export const modelAgentConfig: ConfigSection = {
  agentKind: modelKind,
  agentKeys: modelAgentKeys,
  refine(settings, context) {
    const models = Object.keys(settings.models);
    for (const [handle, { model }] of Object.entries(settings.agents)) {
      if (!model || models.some((pattern) => matches(pattern, model))) continue;
      const message = `names "${model}", which is not under models. ${suggest(model, models)}`;
      context.addIssue({ code: "custom", path: ["agents", handle, "model"], message });
    }
  },
  warnings: ({ agents }) =>
    Object.entries(agents)
      .filter(([, { instructions, model, acp }]) => instructions && !model && !acp)
      .map(
        ([handle]) =>
          `agents.${handle} has instructions, which nothing reads. To have Wardroom run it, give it a model.`,
      ),
};

declare module "../../kernel/config/agents.ts" {
  interface FeatureAgentKeys extends Readonly<typeof modelAgentKeys> {}
}
