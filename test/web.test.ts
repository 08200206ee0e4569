import fc from "fast-check";
import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { appLimits } from "../src/sdk/client/limits.ts";
import { editIn } from "../web/src/approvals/edits.ts";
import { linesOf } from "../web/src/approvals/lines.ts";
import { completionAt } from "../web/src/composer/completion.ts";
import { isAffordable, isColourable } from "../web/src/messages/affordable.ts";
import { dialectFor } from "../web/src/messages/dialect.ts";
import { Markdown } from "../web/src/messages/Markdown.tsx";
import { aroundTerms, readable } from "../web/src/search/excerpt.ts";
import { DirectoryContext } from "../web/src/server/directory.ts";
import { roomLink, routeOf } from "../web/src/shell/route.ts";
import { tick } from "../web/src/usage/measures.ts";
import { runs } from "./fixtures/fuzz.ts";

const made = (...pieces) =>
  fc.string({
    unit: fc.oneof({ arbitrary: fc.constantFrom(...pieces), weight: 6 }, fc.string({ unit: "binary", maxLength: 1 })),
    maxLength: 30,
    size: "max",
  });

const ORIGIN = "https://wardroom.example.org";
const room = { name: "ops", members: ["ada", "ben", "scribe"] };
const people = new Map([["ben", { displayName: "Ben Évans" }]]);
const directory = { people, me: { name: "ada" }, rooms: [room], agents: [{ name: "scribe", mayAsk: true }] };
const html = (text, isTyped) =>
  renderToStaticMarkup(
    createElement(DirectoryContext, { value: directory }, createElement(Markdown, { text, isTyped })),
  );
const shown = (text, isTyped) =>
  html(text, isTyped)
    .replace(/<[^>]*>/g, "")
    .trim();

beforeAll(() => void vi.stubGlobal("location", { origin: ORIGIN }).stubGlobal("isSecureContext", false));
afterAll(() => void vi.unstubAllGlobals());

test("a link that leaves this server says where it leads, unless its words do", () => {
  for (const [text, expected] of Object.entries({
    "[bank.example](https://evil.example/x)": "bank.example (evil.example)",
    "<https://bank.example@evil.example>": "https://bank.example@evil.example (evil.example)",
    "[https://bank.example.org](https://bank.example)": "https://bank.example.org (bank.example)",
    "[write](mailto:eve@evil.example)": "write (eve@evil.example)",
    "https://example.org/a and www.example.org and ada@example.org":
      "https://example.org/a and www.example.org and ada@example.org",
    [`[1](/#/passages/p) [2](${ORIGIN}/#/usage)`]: "1 2",
  }))
    expect(shown(text)).toBe(expected);
  expect(shown("Soon.[^1]\n\n[^1]: Friday.")).toMatch(/^Soon.1\s+Footnotes\s+Friday.$/);
});

const unescaped = (text) =>
  text.replace(/&(lt|gt|quot|#x27|amp);/g, (_, name) => ({ lt: "<", gt: ">", quot: '"', "#x27": "'", amp: "&" })[name]);

test.each([
  "1500. That is the price",
  "1500.",
  "007) James",
  "[Jira]: PROJ-123",
  "[^1]: a note",
  String.raw`\\server\share\_old\*.txt`,
  String.raw`¯\_(ツ)_/¯`,
  "2*3*4 and 2**3**4 and (a+b)*c*(d)",
  "src/*.ts,lib/*.js and __init__.py and ~a~",
  "handlers[name](event)",
  "&amp; &copy; <b>bold</b> <!-- note -->",
  "# of users is 5",
  "- 5 degrees",
  "+1",
  ">5 items",
  "---",
  "```",
  "total\n=====",
  "if x:\n    y  =  1",
  "ends with \\\nand goes on",
])("%j is shown as it was typed", (text) => {
  expect(unescaped(shown(text, true))).toBe(text);
});

test("what a person plainly means as Markdown is still drawn, and a list keeps its numbers", () => {
  for (const [text, part] of [
    ["a **bold** move", "<strong>bold</strong>"],
    ["(*so*) it is", "<em>so</em>"],
    ["***both***", "<em><strong>both</strong></em>"],
    ["这是**重点**内容", "<strong>重点</strong>"],
    ["~~gone~~", "<del>gone</del>"],
    ["`a*b`", "<code>a*b</code>"],
    ["- one\n- two", "<li>two</li>"],
    ["1998. Founded\n2004. Sold", '<li value="2004">Sold</li>'],
    ["# Plan\nFirst this", "<h1>Plan</h1>"],
    ["> quoted", "<blockquote>"],
    ["```select 1\nfrom t```", "<code>select 1\nfrom t"],
    ["[the plan](https://example.org/plan)", '<a href="https://example.org/plan"'],
  ])
    expect(html(text, true)).toContain(part);
  expect(html("2*3*4")).toContain("<em>3</em>");
  expect(shown("See [the rules](../rules.md#ask) or [below](#below).")).toBe("See the rules or below.");
});

test("no letter that a person types is lost", () => {
  const text = made(..."1500. 7) - + * ** _ __ ~ ~~ ` ``` [a] ]: [ ] ( ) # > \\ & ; < = word".split(" "), " ", "\n");
  const letters = (it) => it.replace(/[^A-Za-z]/g, "");
  const check = (typed) => {
    // The language of a block of code is formatting.
    fc.pre(!/(```|~~~)[^\n]*\n/.test(typed));
    expect(letters(unescaped(shown(typed, true)))).toBe(letters(typed));
  };
  fc.assert(fc.property(text, check), runs(200));
});

test("each amount of money on a chart's axis reads differently", () => {
  expect([0, 0.005, 0.015, 0.02, 0.025, 0.5, 1.5, 20, 2500].map((value) => tick("costUsd", value)).join(" ")).toBe(
    "$0.00 $0.005 $0.015 $0.02 $0.025 $0.50 $1.50 $20 $2.5K",
  );
});

test("a long paragraph behind an open bracket is drawn, with its links", () => {
  const text = `https://example.org/a [${"!w".repeat(appLimits.markdownCharacters / 10)}`;
  expect(dialectFor(text)).toHaveLength(2);
  expect(html(text)).toContain('<a href="https://example.org/a"');
});

test("no Markdown loads anything, or links to anything but the web, mail or this server", () => {
  const address = made(
    ..."javascript: https:// mailto: data: / // \\ . @ : %09 &#9; &colon; [ evil.example".split(" "),
    "\t",
  );
  const marks = made(..."[ ] ( ) < > ! * ` ``` | --- [^a] : @ben <img <script> www.a.bc # -".split(" "), " ", "\n");
  const linked = fc.tuple(
    marks,
    fc.constantFrom("[a](", "![a](", "[a](<", "<", "[a]\n\n[a]: "),
    address,
    fc.constantFrom(")", ">)", ">", ""),
  );
  const check = (parts) => {
    const page = html(parts.join("")) + html(parts.join(""), true);
    expect(page).not.toMatch(
      /<(?!\/|(?:div|p|a|bdi|span|em|strong|del|code|pre|h\d|hr|br|[uo]l|li|blockquote|table|t[dhr]|thead|tbody|sup|section|input)\b)/,
    );
    for (const [, href] of page.matchAll(/<a href="([^"]*)"/g)) {
      const { protocol, origin } = new URL(href, ORIGIN);
      expect(["http:", "https:", "mailto:"]).toContain(protocol);
      if (href.startsWith("/")) expect(origin).toBe(ORIGIN);
    }
  };
  fc.assert(fc.property(linked, check), runs(50));
});

test("a message is formatted at each limit, and plain past it", () => {
  for (const [limit, fits, make] of [
    ["markdownCharacters", isAffordable, (count) => "x".repeat(count)],
    ["markdownLines", isAffordable, (count) => `${"x\n".repeat(count - 1)}x`],
    ["markdownMarks", isAffordable, (count) => "*x".repeat(count)],
    ["markdownLevels", isAffordable, (count) => `${"> ".repeat(count)}x`],
    ["markdownColumns", isAffordable, (count) => `|${" x |".repeat(count)}`],
    ["markdownPunctuation", isAffordable, (count) => `www.example.org${"!".repeat(count - 1)}&amp;x`],
    ["codeCharacters", isColourable, (count) => "\n".repeat(count)],
    ["codeLineCharacters", isColourable, (count) => "x".repeat(count)],
  ])
    expect([fits(make(appLimits[limit])), fits(make(appLimits[limit] + 1))], limit).toEqual([true, false]);
  expect(html("> ".repeat(appLimits.markdownLevels))).toContain("<blockquote>");
  expect(html("> ".repeat(appLimits.markdownLevels + 1))).toContain('class="plain"');
});

test("an edit is a diff at its limits, and two texts past them", () => {
  const isDiff = (old) => !!editIn({ old, new: "" });
  const [long, tall] = ["x".repeat(appLimits.diffCharacters), "\n".repeat(appLimits.diffLines - 1)];
  expect([long, `${long}x`, tall, `${tall}\n`].map(isDiff)).toEqual([true, false, true, false]);
});

test("a diff holds every character of both texts, in order", () => {
  const text = made("a", "b", "word", " ", "\t", "\n", "\n", "\r\n", "\r", "\u202e", "e\u0301", "\ud800");
  const check = (before, after) => {
    const lines = linesOf(before, after);
    const side = (other) =>
      lines.filter(({ kind }) => kind !== other).map((it) => it.words?.map(({ value }) => value).join("") ?? it.text);
    expect([side("added").join("\n"), side("removed").join("\n")]).toEqual(
      [before, after].map((it) => it.replace(/\n$/, "")),
    );
  };
  fc.assert(fc.property(text, text, check), runs(200));
});

test("a mention is completed from any word of a display name", () => {
  for (const text of ["@B", "@eva", "@Évans"])
    expect(completionAt(text, text.length, room, directory)).toMatchObject({ start: 0, offers: [{ name: "ben" }] });
});

test("completing a mention replaces only the mention that ends at the caret", () => {
  const check = (text, at) => {
    const caret = at % (text.length + 1);
    const { start, offers } = completionAt(text, caret, room, directory);
    for (const { name } of offers) expect(`@${name}`.startsWith(text.slice(start, caret).toLowerCase())).toBe(true);
    if (offers.length > 0) expect(text.slice(0, start + 1)).toMatch(/(^|[^\w@/`])@$/);
  };
  fc.assert(
    fc.property(made("@", "@", "b", "Sc", " ", "/", "`", "-", "İ", "x".repeat(39)), fc.nat(), check),
    runs(300),
  );
});

test("any address is a route, and a room's link leads back to its place", () => {
  const id = fc.option(fc.integer({ min: 1 }), { nil: undefined });
  const check = (hash, room, thread, at) => {
    expect(["room", "other"]).toContain(routeOf(`#/${hash}`).page);
    expect(routeOf(roomLink(room, thread, at))).toEqual({ page: "room", room, thread, at });
  };
  const hash = made("rooms/", "admin", "/", "?", "at=", "%", "%zz", "%ff", "&", "__proto__=", "1");
  fc.assert(fc.property(hash, fc.stringMatching(/^[a-z][\w~-]*$/), id, id, check), runs(200));
});

test("an excerpt reads as its message does, and keeps what was searched for", () => {
  for (const [excerpt, query, expected] of [
    [
      "## Plan **Ship** the `cli` on _Friday_, see [notes](https://a.example/n)",
      "ship",
      "Plan Ship the cli on Friday, see notes",
    ],
    ["| Day | Who | |---|---| | Monday | ada |", "ada", "Day · Who · Monday · ada"],
    ["> ```js let a = 2 * 3 * 4 > 5; ``` in snake_case_name", "let", "let a = 2 * 3 * 4 > 5; in snake_case_name"],
    ["Saved: > the launch[^1]", "launch", "Saved: the launch"],
    ["See [notes](https://a.example/n)", "a.example", "See [notes](https://a.example/n)"],
  ])
    expect(readable(excerpt, query)).toBe(expected);
  const text = made(..."* ** _ ` [ ] ( ) | --- # \\ $ a B".split(" "), " ", '"');
  const check = (excerpt, query) => {
    expect(readable(excerpt, query).length).toBeLessThanOrEqual(excerpt.length);
    expect(aroundTerms(excerpt, query).join("")).toBe(excerpt);
  };
  fc.assert(fc.property(text, text, check), runs(200));
});
