import { z } from "zod";
import { messageOf } from "../errors.ts";
import { compileCondition } from "./condition.ts";
import { Party } from "./fields.ts";

const NamePattern = z.string().regex(/^[\w.*-]+$/, "must be a capability's name, in which * stands for anything");

const When = z.string().superRefine((source, context) => {
  try {
    compileCondition(source);
  } catch (error) {
    context.addIssue({ code: "custom", message: `is not a valid condition: ${messageOf(error)}` });
  }
});

const Approvers = z.array(Party).min(1);

const FullRule = z.strictObject({
  name: NamePattern.describe("The capabilities that the rule covers; * stands for anything."),
  when: When.optional().describe(
    "A CEL condition over input, asker (id, kind, groups), agent and room. asked(value) says whether the asker typed that value.",
  ),
  askers: z
    .array(Party)
    .min(1)
    .optional()
    .describe("The rule exists only for these askers. Unlike a condition, it hides the capability from all others."),
  bind: z
    .record(z.string(), z.json())
    .optional()
    .describe("Arguments with a fixed value. The model neither sees nor sets them."),
  approvers: Approvers.optional().describe("Who decides approvals under this rule."),
  expiresInMinutes: z
    .number()
    .positive()
    .max(43_200)
    .optional()
    .describe("How long an approval stays open. Default: a day in a job, and 15 minutes outside one."),
  unattended: z
    .int()
    .positive()
    .optional()
    .describe("On an allow rule: how many calls a job may make unasked after it has read untrusted words."),
});

const Rule = z.union([NamePattern.transform((name) => FullRule.parse({ name })), FullRule]);
export type Rule = z.output<typeof FullRule> & {
  /** The name that the operator wrote, if this rule is one part of theirs. */
  partOf?: string;
};

/** What an agent, or every person, may use. */
export const permissions = {
  allow: z.array(Rule).default([]).describe("Capabilities that run unasked."),
  ask: z.array(Rule).default([]).describe("Capabilities that need a person's approval. Wins over allow."),
  models: z.array(z.string()).default([]).describe("Models that may be called through the model API; * matches."),
  approvers: Approvers.optional().describe("Who decides approvals. Default: the person who asked, else the admins."),
};

type Holder = Partial<Record<"allow" | "ask" | "grantable", Rule[]>>;

/** Every rule, with the path of its list. */
export function rulesIn({ people, agents }: { people: Holder; agents: Record<string, Holder> }): [string, Rule][] {
  const holders = Object.entries(agents).map(([handle, agent]) => [`agents.${handle}`, agent] as const);
  return [["people", people] as const, ...holders].flatMap(([path, holder]) =>
    (["allow", "ask", "grantable"] as const).flatMap((kind) =>
      (holder[kind] ?? []).map((rule): [string, Rule] => [`${path}.${kind}`, rule]),
    ),
  );
}
