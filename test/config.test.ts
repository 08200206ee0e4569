import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { matches } from "../src/config/fields.ts";
import { checkConfig } from "../src/wardroom.ts";
import { scratch } from "./fixtures/wardroom.ts";

const load = (yaml, files = {}, env = {}) =>
  checkConfig(join(scratch({ "wardroom.yaml": yaml, ...files }), "wardroom.yaml"), env);

const MODEL = "models:\n  main: { provider: scripted }\n";

test.each([
  ["an unknown key", "version: 1\nlisen: x", /wardroom.yaml:2: lisen is not a known key. Did you mean "listen"\?/],
  [
    "a key in the wrong case",
    "limits:\n  ROOMQUEUE: 3",
    /:2: limits.ROOMQUEUE is not a known key. Did you mean "roomQueue"\?/,
  ],
  [
    "an unknown key in a rule",
    "agents:\n  a:\n    allow:\n      - name: x\n        whn: 'true'",
    /:5: agents.a.allow.0.whn .* "when"/,
  ],
  [
    "a misspelt value",
    "models:\n  main:\n    provider: antropic",
    /:3: models.main.provider .* Did you mean "anthropic"/,
  ],
  ["a model that is not defined", `${MODEL}agents:\n  a:\n    model: mian`, /:5: agents.a.model names "mian".* "main"/],
  ["a wrong type", "limits:\n  hops: many", /:2: limits.hops must be a number/],
  ["text where a list belongs", "agents:\n  a:\n    allow: rooms_create", /:3: agents.a.allow must be a list/],
  ["an upper-case handle", "agents:\n  Scribe: {}", /:2: agents.Scribe must be 1 to 32 lower-case/],
  ["a reserved handle", "agents:\n  operator: {}", /:2: agents.operator is a reserved name/],
  [
    "a broken condition",
    "people:\n  allow:\n    - { name: x, when: 'a ==' }",
    /:3: people.allow.0.when is not a valid condition/,
  ],
  ["a port without a host", "listen: 7420", /:1: listen must be HOST:PORT/],
  ["a tab for indentation", "limits:\n\thops: 1", /:2: Tabs are not allowed/],
  ["a repeated key", "version: 1\nversion: 1", /:2: Map keys must be unique/],
  ["an unquoted star", "people:\n  allow: [*_read]", /:2: \*_read names no anchor.*quote/],
  ["a variable that is not set", "\n\nsecret: ${NOPE}", /:3: \$\{NOPE\} is not set/],
  ["a shell's default", "secret: ${ROOT:-x}", /:1: A variable takes no default/],
  ["UTF-16", Buffer.from("\uFEFFversion: 1", "utf16le"), /wardroom.yaml is not UTF-8/],
  ["askers left empty", `${MODEL}agents:\n  a:\n    askers:`, /:5: agents.a.askers must be a list/],
  [
    "plain http to another machine",
    "models:\n  m: { provider: openai, model: x, baseUrl: 'http://example.org/v1' }",
    /:2: .*plain http/,
  ],
  [
    "two kinds of agent",
    `${MODEL}agents:\n  a: { model: main, a2a: 'https://example.org' }`,
    /:4: agents.a.a2a cannot stand beside model/,
  ],
])("%s is reported with its line and what to do", async (_, yaml, expected) => {
  await expect(load(yaml)).rejects.toThrow(expected);
});

test("every problem is reported at once", async () => {
  await expect(load("lisen: x\nlimit: {}")).rejects.toThrow(/:1: lisen.*\n.*:2: limit /);
});

test("I1: an empty secret stops start-up, and the default address is loopback", async () => {
  await expect(load("secret: ${ROOT}", {}, { ROOT: "" })).rejects.toThrow("${ROOT} is empty");
  await expect(load("secret: ''")).rejects.toThrow("secret is empty");
  expect((await load("")).listen).toBe("127.0.0.1:7420");
});

test("variables come from the environment before .env, stay text, and can be escaped", async () => {
  const yaml = "agents:\n  a:\n    instructions: ${ONE} ${TWO} $${THREE}";
  const { agents } = await load(yaml, { ".env": "ONE=file\nexport TWO='file'\n" }, { ONE: "x\n    allow: ['*']" });
  expect(agents.a).toMatchObject({ instructions: "x\n    allow: ['*'] file ${THREE}", allow: [] });
});

test("a byte order mark, CRLF and commented-out sections change nothing", async () => {
  const yaml = `${MODEL}tools:\n  # none\nagents:\n  a:\n    model: main\n    instructions: |\n      \${WORD}\n      two\n`;
  const saved = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  const clean = await load(yaml, { ".env": "WORD=one\n" });
  const windows = await load(saved(yaml), { ".env": saved("WORD=one\n") });
  expect(clean.agents.a.instructions).toBe("one\ntwo\n");
  expect(windows.agents).toEqual(clean.agents);
});

test("a pattern matches what the same regular expression does", () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  const agrees = (pattern, name) =>
    matches(pattern, name) === new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name);
  fc.assert(fc.property(text("a", "b", "*"), text("a", "b"), agrees), { seed: 1, numRuns: 3000 });
});
