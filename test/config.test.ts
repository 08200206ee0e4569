import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkConfig, configWarnings } from "../src/app.ts";
import { readPins } from "../src/features/tools/lock-file.ts";
import { matches } from "../src/kernel/config/fields.ts";
import { configLimits } from "../src/kernel/config/limits.ts";
import { scratch, startWardroom } from "./fixtures/wardroom.ts";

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
  [
    "a key that is no slip for another",
    "agents:\n  a: { tools: [x] }",
    /:2: agents.a.tools .*Use one of: .*allow, ask/,
  ],
  ["a command in one string", "tools:\n  a: { command: npx a }", /:2: tools.a.command must be a list, such as \[/],
  ["a number past its bound", "guardian: { threshold: 40 }", /:1: guardian.threshold must be at most 1$/],
  ["a list that may not be empty", "people: { approvers: [] }", /:1: people.approvers must have at least 1 item$/],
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
  ["a fault after a comment, with CR alone", "# Ours\rlisen: x\r", /:2: lisen is not a known key/],
  ["a no-break space", "version:\u00A01\nlimits: {}", /:1: .*no-break spaces/],
  ["a missing choice", "models:\n  main: {}", /:2: models.main.provider is required. Use one of: openai/],
  ["a tag", "secret: !env ROOT", /:1: Unresolved tag: !env/],
  ["a variable with no braces", "previousSecret: $ROOT_KEY", /:1: previousSecret looks like a variable/],
  ["a variable that only objects have", "previousSecret: ${constructor}", /:1: \$\{constructor\} is not set/],
  ["an anchor inside itself", "agents: &all { a: *all }", /wardroom.yaml: .*Check its anchors/],
  ["a merge of no map", "limits: { <<: 1 }", /wardroom.yaml: .*merges/],
  ["metrics for anyone", "metrics:\n  listen: 0.0.0.0:9464", /:2: metrics.listen .*set token/],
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

const when = (condition) => `people:\n  allow:\n    - { name: board_set, when: '${condition}' }`;

test.each([
  ["instructions with no model", "agents: { a: { instructions: Be brief. } }", /^agents.a .*give it a model/],
  ["a cloud model with no key", "models: { main: { provider: anthropic } }", /^models.main has no apiKey/],
  ["a model that nobody defined", `${MODEL}people: { models: [mian] }`, /^people.models .*Did you mean "main"/],
  ["a public address with a path", "publicUrl: https://example.org/wardroom", /^publicUrl has a path/],
  ["a condition on an unknown variable", when('user.id == "ada"'), /^people.allow has a condition on "user.id"/],
  ["a condition on an unknown field", when('asker.group.exists(g, g == "eng")'), /condition on "asker.group",/],
])("%s loads, with a warning", async (_, yaml, expected) => {
  expect(configWarnings(await load(yaml))).toEqual([expect.stringMatching(expected)]);
});

test("patterns of models, macros and CEL's own names earn no warning", async () => {
  const yaml = `publicUrl: https://example.org/
models: { claude-*: { provider: anthropic, apiKey: key } }
agents: { a: { models: ["*", claude-haiku] } }
${when("asker.groups.exists(g, g == room) && has(input.key) && type(input.value) == string && input.all.all(it, it.by == agent)")}`;
  expect(configWarnings(await load(yaml))).toEqual([]);
});

test("every problem is reported at once", async () => {
  await expect(load("lisen: x\nlimit: {}")).rejects.toThrow(/:1: lisen.*\n.*:2: limit /);
});

test("an empty secret stops start-up, and the default address is loopback", { tags: ["I1"] }, async () => {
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

const utf16 = (text) => Buffer.from(text, "utf16le");

test.each([
  ["with a mark and CRLF", "\uFEFFKEY=one\r\n", "one"],
  ["with CR alone", "A=b\rKEY=one\r", "one"],
  ["with tabs and a comment", "\tKEY\t=\tone\t# why\n", "one"],
  ["with a quoted #", 'KEY="one#two"', "one#two"],
  ["with a bare #", "KEY=one#two", /KEY in .env has a #.*quotes/],
  ["in another case", "key=one", /\$\{KEY\} is not set. Did you mean \$\{key\}/],
  ["from PowerShell", utf16("\uFEFFKEY=one\r\n"), /\.env is not UTF-8/],
  ["as UTF-16 with no mark", utf16("KEY=one\r\n"), /\.env is not UTF-8/],
  ["empty", "", /\$\{KEY\} is not set/],
])("a .env saved %s gives its value, or names the cause", (_, saved, expected) =>
  gives(load("previousSecret: ${KEY}", { ".env": saved }), expected),
);

test.each([
  ["with a mark and CRLF", "\uFEFFone\r\n", "one"],
  ["by cmd's echo", "one \r\n", "one"],
  ["from PowerShell", utf16("\uFEFFone\r\n"), /key is not UTF-8/],
  ["as UTF-16 with no mark", utf16("one"), /key is not UTF-8/],
  ["blank", "\t\n", /key is empty/],
])("a secret file saved %s gives its value, or names the cause", (_, key, expected) =>
  gives(load("previousSecret: ${file:key}", { key }), expected),
);

function gives(loading, expected) {
  if (expected instanceof RegExp) return expect(loading).rejects.toThrow(expected);
  return expect(loading).resolves.toMatchObject({ previousSecret: expected });
}

test.each([
  ["with a mark and CRLF", '\uFEFF{"version": 1,\r\n\t"servers": {"crm": {}}}\r\n', undefined],
  ["from PowerShell", utf16('\uFEFF{"version": 1, "servers": {}}'), /not a readable file of UTF-8/],
  ["with keys in another case", '{"version": 1, "Servers": {}}', /servers is required/],
  ["with a section in another case", '{"version": 1, "servers": {"crm": {"Tools": {}}}}', /Did you mean "tools"/],
  ["with a server in another case", '{"version": 1, "servers": {"CRM": {}}}', /servers.CRM must be .*lower-case/],
  ["empty", "", /not JSON/],
])("a lock saved %s gives its pins, or names the cause", (_, lock, expected) => {
  const read = () => readPins({ config: { current: { directory: scratch({ "wardroom.lock": lock }) } } });
  if (expected) expect(read).toThrow(expected);
  else expect([...read().keys()]).toEqual(["crm"]);
});

test("a folder in place of the file is refused, and one named .env is passed over", async () => {
  await expect(checkConfig(scratch(), {})).rejects.toThrow("is not a file");
  expect((await load("", { ".env/bin/python": "" })).version).toBe(1);
});

test("an address is secure however its scheme is typed", async () => {
  expect((await load("publicUrl: HTTPS://example.org")).publicUrl).toBe("https://example.org");
});

test("a secret file of 64 KiB is read and one byte more is refused", async () => {
  const key = "k".repeat(configLimits.secretFileBytes);
  await gives(load("previousSecret: ${file:key}", { key }), key);
  await gives(load("previousSecret: ${file:key}", { key: `${key}k` }), /is over 64 KiB/);
});

test("an anchor serves 1,000 times and no more", async () => {
  const uses = (count) => load(`people: { allow: [&rule board_get${", *rule".repeat(count)}] }`);
  expect((await uses(configLimits.anchorUses)).people.allow).toHaveLength(configLimits.anchorUses + 1);
  await expect(uses(configLimits.anchorUses + 1)).rejects.toThrow("Check its anchors");
});

test.each([
  ["environments", 20, 21, (count) => ({ environments: Array.from({ length: count }, (_, at) => `e${at}`) })],
  ["secret", 32, 31, (length) => ({ secret: "s".repeat(length) })],
  ["listen", 65_535, 65_536, (port) => ({ listen: `127.0.0.1:${port}` })],
  ["metrics.verifyMinutes", 10_080, 10_081, (verifyMinutes) => ({ metrics: { listen: "[::1]:1", verifyMinutes } })],
  ["traces.sample", 1, 1.01, (sample) => ({ traces: { url: "https://example.org", sample } })],
  ["traces.service", 100, 101, (length) => ({ traces: { url: "https://example.org", service: "s".repeat(length) } })],
])("%s takes %d and refuses %d", async (key, at, past, settings) => {
  expect(await load(JSON.stringify(settings(at)))).toMatchObject(settings(at));
  await expect(load(JSON.stringify(settings(past)))).rejects.toThrow(`:1: ${key}`);
});

test.each([
  ["jobs_x: { command: [cat] }", "like Wardroom's own"],
  ["git: { command: [cat] }, git_hub: { command: [cat] }", "like those of git"],
])("the tool servers %s are refused: %s", async (servers, message) => {
  await expect(load(`tools: { ${servers} }`)).rejects.toThrow(message);
});

test("no tool server can take the first word of any of Wardroom's own capabilities", async () => {
  const { core } = await startWardroom();
  const prefixes = new Set(core.catalog.all().map(({ name }) => name.split("_")[0]));
  expect(prefixes).toContain("board");
  // Well-known tool servers have these names, and may keep them.
  for (const shared of ["memory", "workspace", "skills"]) {
    expect(prefixes.delete(shared)).toBe(true);
    await load(`tools: { ${shared}: { command: [cat] } }`);
  }
  for (const prefix of prefixes)
    await expect(load(`tools: { ${prefix}: { command: [cat] } }`)).rejects.toThrow("like Wardroom's own");
});
