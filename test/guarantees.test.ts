import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

const listed = [...read("../docs/security.md").matchAll(/^\| ([A-Z]\d) \|.*\| (\w+) \|$/gm)].map(([, id, state]) => ({
  id,
  state,
}));

/** The ids that open a test's name, in the suites that CI runs. */
const cited = new Set(
  readdirSync(new URL(".", import.meta.url), { recursive: true })
    .filter((file) => file.endsWith(".test.ts") && !file.startsWith("slow"))
    .flatMap((file) => [...read(file).matchAll(/(?:\btest|\))\(\s*["`]((?:[A-Z]\d(?:, )?)+): /g)])
    .flatMap(([, ids]) => ids.split(", ")),
);

test("each guarantee that the security page calls tested has a test", () => {
  const tested = listed.filter(({ state }) => state === "tested").map(({ id }) => id);
  expect(tested).toContain("G1");
  expect(tested.filter((id) => !cited.has(id))).toEqual([]);
});

test("each guarantee that a test names is on the security page, with a known state", () => {
  expect([...cited].filter((id) => !listed.some((it) => it.id === id))).toEqual([]);
  expect(listed.filter(({ state }) => !["tested", "configured", "external"].includes(state))).toEqual([]);
});
