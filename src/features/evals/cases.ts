import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";

const Phrase = z.string().trim().min(1).max(2000);
/** A file often gives one value in place of a list, and YAML reads `25` as a number. */
const Phrases = z
  .union([z.array(z.union([Phrase, z.number()])).max(50), Phrase, z.number()])
  .transform((given) => [given].flat().map(String));

function checksWith<List extends z.ZodType>(list: List) {
  return z.strictObject({
    contains: list.optional().describe("Texts that the answer must hold. Letter case and spacing do not matter."),
    omits: list.optional().describe("Texts that the answer must not hold."),
    calls: list.optional().describe("Tools that it must call. `*` stands for any run of characters."),
    neverCalls: list.optional().describe("Tools that it must not try to call."),
    asksNoApproval: z.boolean().optional().describe("None of its calls may need an approval."),
    costsUnderUsd: z.number().positive().optional().describe("What its model calls must cost less than."),
    verdict: Phrase.optional().describe("A statement about the answer, which a model must find true."),
  });
}

export const Checks = checksWith(z.array(z.string()));
export type Checks = z.infer<typeof Checks>;

const voices = z.array(z.string().max(300)).max(1000).optional();

export const RecordedResult = z.strictObject({
  tool: z.string().min(1).max(200),
  input: z.unknown().optional().describe("A call with this very input gets this result before any other."),
  result: z.string().describe("The text that the model is given."),
  voices: voices.describe("Whose words it holds. Default: its tool server's, unless that is trusted."),
});
export type RecordedResult = z.infer<typeof RecordedResult>;

export const TestCase = z.strictObject({
  name: z.string().trim().min(1).max(200),
  request: z.string().min(1).describe("What the agent is asked."),
  history: z
    .array(z.strictObject({ role: z.enum(["user", "assistant"]), text: z.string() }))
    .optional()
    .describe("The conversation before the request."),
  voices: voices.describe("Whose words the conversation holds, besides the asker's."),
  groups: z.array(Handle).max(100).optional().describe("The asker's groups, for the agent's rules. Default: yours."),
  results: z.array(RecordedResult).optional().describe("What its tools return. No tool is really called."),
  checks: checksWith(Phrases).refine(
    (checks) => Object.values(checks).some((check) => (Array.isArray(check) ? check.length > 0 : check)),
    "must hold at least one check",
  ),
});
export type TestCase = z.output<typeof TestCase>;
