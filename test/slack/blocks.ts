import { z } from "zod";

// The part of Block Kit that Wardroom uses, with Slack's limits. It has no element that mentions anyone.
const text = z.string().min(1);
const flag = z.boolean().optional();
const style = z.strictObject({ bold: flag, italic: flag, strike: flag, code: flag }).optional();
const span = z.union([
  z.strictObject({ type: z.literal("text"), text, style }),
  z.strictObject({
    type: z.literal("link"),
    url: z
      .string()
      .max(3000)
      .regex(/^(https?|mailto):/i),
    text: text.optional(),
    style,
  }),
]);
const spans = (...types) => z.strictObject({ type: z.enum(types), elements: z.array(span).min(1) });
const list = z.strictObject({
  type: z.literal("rich_text_list"),
  style: z.enum(["bullet", "ordered"]),
  indent: z.int().min(0).max(8),
  offset: z.int().min(0).optional(),
  elements: z.array(spans("rich_text_section")).min(1),
});
const plain = (most) => z.strictObject({ type: z.literal("plain_text"), text: text.max(most), emoji: flag });
const button = z.strictObject({
  ...{ type: z.literal("button"), text: plain(75), action_id: text.max(255), value: text.max(2000) },
  style: z.enum(["primary", "danger"]).optional(),
});
const block = (type, element, most = Infinity) =>
  z.strictObject({ type: z.literal(type), elements: z.array(element).min(1).max(most) });
const Blocks = z
  .array(
    z.union([
      block("rich_text", z.union([spans("rich_text_section", "rich_text_quote", "rich_text_preformatted"), list])),
      block("context", plain(3000), 10),
      block("actions", button, 25),
    ]),
  )
  .max(50);

/** Returns the error with which Slack would refuse a call's message, if it would. */
export function refusalOf(method, { text = "", blocks }) {
  if (blocks === undefined) return undefined;
  if (text.length > (method === "chat.update" ? 4000 : 40_000)) return "msg_too_long";
  if (blocks.length > 13_000) return "msg_blocks_too_long";
  return Blocks.safeParse(JSON.parse(blocks)).success ? undefined : "invalid_blocks";
}

/** Returns what a reader sees of these blocks, without the buttons. */
export function shownText(blocks = []) {
  const textOf = ({ type, text, elements }) =>
    text ?? elements.map(textOf).join(type === "rich_text" || type === "rich_text_list" ? "\n" : "");
  return blocks
    .filter(({ type }) => type !== "actions")
    .map(textOf)
    .join("\n");
}
