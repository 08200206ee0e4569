import fc from "fast-check";
import { expect, test } from "vitest";
import { addressOf, toMarkdown } from "../src/channels/slack/inbound/text.ts";
import { renderParts, withButtons, withNote } from "../src/channels/slack/outbound/render.ts";
import { runs } from "./fixtures/fuzz.ts";
import { refusalOf, shownText } from "./slack/blocks.ts";

const pieces = [
  ...[
    "<!channel>",
    "<@U1>",
    "&lt;",
    "&",
    "**",
    "_",
    "~~",
    "`",
    "```",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "0. ",
    "  ",
    "> ",
    "# ",
  ],
  ...[
    "|a|b|\n|-|-|\n|",
    "---\n",
    "[]",
    "[a](",
    ")",
    "https://a.example/",
    "javascript:x",
    "<https://b.example|c>",
    "😀",
    "\ud800",
  ],
];
const markdown = fc
  .array(fc.tuple(fc.constantFrom(...pieces), fc.constantFrom(1, 1, 1, 1, 2, 30, 700)), { maxLength: 25 })
  .map((all) => all.map(([piece, times]) => piece.repeat(times)).join(""));

test("any text becomes messages that Slack takes, with no mention and only links that it has", { tags: ["S5"] }, () => {
  const property = fc.property(markdown, (text) => {
    const parts = withButtons(renderParts(text), [{ label: "Stop", action: "stop", value: "job" }]);
    for (const part of parts.map((it) => withNote(it, "Working."))) {
      const blocks = JSON.stringify(part.blocks);
      expect(refusalOf("chat.update", { text: part.text, blocks })).toBeUndefined();
      expect(part.text).not.toMatch(/[<>]/);
      for (const [, url] of blocks.matchAll(/"url":"(.*?)"/g)) expect(url).toMatch(/^https:\/\/[ab]\.example/);
    }
  });
  fc.assert(property, runs(60));
});

test("Markdown keeps its structure as rich text", () => {
  const text =
    "# Plan\n\n**Go** `now` to https://a.example.\n\n3. one\n   - inner\n4. two\n\n> said\n\n|a|bb|\n|-|-|\n|ccc|d|";
  const item = (text) => ({ type: "rich_text_section", elements: [{ type: "text", text }] });
  expect(renderParts(text)[0].blocks[0].elements).toEqual([
    {
      type: "rich_text_section",
      elements: [
        { type: "text", text: "Plan", style: { bold: true } },
        { type: "text", text: "\n\n" },
        { type: "text", text: "Go", style: { bold: true } },
        { type: "text", text: " " },
        { type: "text", text: "now", style: { code: true } },
        { type: "text", text: " to " },
        { type: "link", url: "https://a.example", text: "https://a.example" },
        { type: "text", text: "." },
      ],
    },
    { type: "rich_text_list", style: "ordered", indent: 0, offset: 2, elements: [item("one")] },
    { type: "rich_text_list", style: "bullet", indent: 1, elements: [item("inner")] },
    { type: "rich_text_list", style: "ordered", indent: 0, offset: 3, elements: [item("two")] },
    { type: "rich_text_quote", elements: [{ type: "text", text: "said" }] },
    { type: "rich_text_preformatted", elements: [{ type: "text", text: "a   | bb\nccc | d" }] },
  ]);
});

test("a code block that is split stays code, and loses nothing", () => {
  const code = Array.from({ length: 3000 }, (_, line) => `**${line}** <b> [a](https://a.example)`).join("\n");
  const parts = renderParts(`\`\`\`js\n${code}\n\`\`\``);
  expect(parts.length).toBeGreaterThan(10);
  expect(parts.map(({ blocks }) => shownText(blocks)).join("\n")).toBe(code);
});

test.each([
  ["<@UAPP> scribe: hi", "@scribe: hi", ["scribe"]],
  ["<@UAPP> scribes are old", "scribes are old", []],
  ["Please, <@UAPP> Scribe, ask <@U2> and <@U3|scribe>", "Please, @Scribe, ask @ada and @U3", ["scribe"]],
  ["<!subteam^S1|@scribe> <!here> <#C1|ops>", "scribe @here #ops", []],
  ["<mailto:a@b.example|a@b.example> <http://b.example|b.example>", "a@b.example b.example", []],
  ["<https://b.example/@scribe|docs> &amp;lt; &lt;@UAPP&gt;", "[docs](https://b.example/@scribe) &lt; <@UAPP>", []],
  ["```a\nb``` @scribe", "```\na\nb\n```\n @scribe", ["scribe"]],
])("Slack's %j is stored as %j, and asks %j", (written, text, agents) => {
  const handles = new Map(Object.entries({ UAPP: "wardroom", U2: "ada" }));
  expect(addressOf(toMarkdown(written, handles), false, (name) => name === "scribe")).toMatchObject({ text, agents });
});
