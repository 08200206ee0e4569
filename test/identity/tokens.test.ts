import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

const HOUR = 3600_000;
const status = async (client) => (await client.attempt("rooms_list")).status;

test("the sender and the role come from the token, never from the request", { tags: ["I2"] }, async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  await ada.call("rooms_create", { name: "plans" });
  expect((await ada.attempt("rooms_say", { room: "plans", text: "hi", sender: "operator" })).status).toBe(400);
  const forged = { method: "POST", headers: { "x-forwarded-user": "operator" }, body: '{"room":"plans","text":"hi"}' };
  await ada.request("/rpc/rooms_say?sender=operator", forged);
  expect(await ada.read("plans")).toMatchObject([{ sender: "ada" }]);
  expect((await ada.attempt("users_update", { name: "ada", admin: true })).body.error.code).toBe(
    "CAPABILITY_NOT_FOUND",
  );
  expect((await ada.attempt("tokens_create", { name: "operator" })).status).toBe(403);
});

test("a token is stored as a hash, expires, and rotates with an overlap", { tags: ["I3"] }, async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  const old = await ada.call("tokens_create", { days: 1 });
  expect(JSON.stringify(await server.sql("select * from tokens"))).not.toContain(old.token.slice(3));
  const fresh = await ada.call("tokens_rotate", { id: old.id, overlapMinutes: 30 });
  const statuses = () => Promise.all([old, fresh].map(({ token }) => status(server.as(token))));
  expect(await statuses()).toEqual([200, 200]);
  server.clock.advance(HOUR);
  expect(await statuses()).toEqual([401, 200]);
  server.clock.advance(24 * HOUR);
  expect(await statuses()).toEqual([401, 401]);
});

test("revoking a token ends it at once, with its open stream, and only its holder or an admin can", {
  tags: ["I3"],
}, async () => {
  const server = await startWardroom();
  const [ada, bob] = [await server.person("ada"), await server.person("bob")];
  await ada.call("rooms_create", { name: "plans" });
  const { id, token } = await ada.call("tokens_create");
  const [revoked, kept] = [await server.as(token).subscribe({ room: "plans" }), await ada.subscribe({ room: "plans" })];
  expect((await bob.attempt("tokens_revoke", { id })).status).toBe(404);

  await ada.call("tokens_revoke", { id });
  expect(await status(server.as(token))).toBe(401);
  await ada.call("rooms_say", { room: "plans", text: "after" });
  await expect.poll(() => [revoked.ended, kept.events.length]).toEqual([true, 1]);
  expect(revoked.events).toEqual([]);
});

test("a token for a model can never approve, administer or make tokens, even an admin's and under any rule", {
  tags: ["I3"],
}, async () => {
  const server = await startWardroom({ people: { allow: ["*"] }, agents: { bot: { allow: ["*"] } } });
  const ada = await server.person("ada", { admin: true });
  const names = async (client) => (await (await client.request("/rpc")).json()).capabilities.map(({ name }) => name);
  const guarded = ["approvals_decide", "approvals_list", "users_add", "tokens_create", "audit_verify"];
  expect(await names(ada)).toEqual(expect.arrayContaining(guarded));
  for (const client of [await server.token("ada", { forModel: true }), await server.token("bot")]) {
    expect((await names(client)).filter((name) => guarded.includes(name))).toEqual([]);
    for (const name of guarded) expect((await client.attempt(name)).status).toBe(404);
    expect(await status(client)).toBe(200);
  }
});

test("disabling a person ends their tokens, links and streams for good", { tags: ["I3"] }, async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  const stream = await ada.subscribe({});
  await server.operator.call("users_disable", { name: "ada" });
  expect(await status(ada)).toBe(401);
  await expect.poll(() => stream.ended).toBe(true);
  expect((await server.operator.attempt("tokens_create", { name: "ada" })).status).toBe(404);

  await server.operator.call("users_enable", { name: "ada" });
  expect(await status(ada)).toBe(401);
  expect((await fetch(ada.link, { method: "POST", redirect: "manual" })).headers.get("set-cookie")).toBeNull();
  expect(await status(await server.token("ada"))).toBe(200);
});

test("people and agents share one namespace, and a name never passes from one to the other", async () => {
  const server = await startWardroom({ agents: { bot: {} } });
  await server.person("ada");
  const bot = await server.token("bot");
  await expect(server.configure({ agents: { ada: {} } })).rejects.toThrow(/:\d+: agents.ada is a person's name/);
  expect(await status(bot)).toBe(200);
  await server.configure({});
  expect(await status(bot)).toBe(401);
  for (const name of ["bot", "ada", "wardroom"])
    expect((await server.operator.attempt("users_add", { name })).status).toBe(409);
});

test("the data folder is its owner's alone, and no secret reaches the log or an error", { tags: ["I5"] }, async () => {
  const apiKey = "a-provider-key-0123456789";
  const server = await startWardroom(
    { models: { main: { provider: "openai", model: "x", apiKey: "${KEY}" } } },
    { env: { KEY: apiKey } },
  );
  const ada = await server.person("ada");
  const names = readdirSync(server.data, { recursive: true }).filter((name) => !name.endsWith(".tmp"));
  expect(names).toContain("secret.key");
  const mode = (name) => (statSync(join(server.data, name), { throwIfNoEntry: false })?.mode ?? 0) & 0o077;
  expect([".", ...names].filter(mode)).toEqual([]);

  server.core.log.error({ err: new Error(`rejected ${apiKey} and ${ada.token}`) }, "A library complained.");
  expect(server.log).toContain("rejected [redacted] and [redacted]");
  expect(await (await ada.request("/rpc/rooms_say", { method: "POST", body: `${apiKey}{` })).text()).not.toContain(
    apiKey.slice(0, 8),
  );
});

test("a missing, empty or other key stops start-up, and is not replaced", { tags: ["I1"] }, async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  await server.stop();
  const file = join(server.data, "secret.key");
  const original = readFileSync(file);
  rmSync(file);
  await expect(server.start()).rejects.toThrow(/another key.*Restore/);
  writeFileSync(file, "");
  await expect(server.start()).rejects.toThrow(/empty/);
  writeFileSync(file, "x".repeat(43));
  await expect(server.start()).rejects.toThrow(/another key/);
  writeFileSync(file, original);
  await server.start();
  expect(await status(ada)).toBe(200);
});

test("a person holds 1,000 tokens and no more", async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  await server.sql(`with recursive n(i) as (select 1 union all select i + 1 from n where i < 998)
    insert into tokens (hash, id, principal, kind, "createdAt", "expiresAt")
    select 'h' || i, 't' || i, 'ada', 'api', 0, ${Date.now() + 3600_000} from n`);
  const { id } = await ada.call("tokens_create");
  expect((await ada.attempt("tokens_create")).body.error.message).toMatch(/has 1000 tokens/);
  await ada.call("tokens_revoke", { id });
  await ada.call("tokens_create");
});

test("a token that is rotated twice gives a full life both times, and keeps its label", { tags: ["I3"] }, async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  const { id } = await ada.call("tokens_create", { label: "Nightly report", days: 30 });
  const replacements = [await ada.call("tokens_rotate", { id }), await ada.call("tokens_rotate", { id })];
  const { tokens } = await ada.call("tokens_list");
  for (const replacement of replacements) {
    const { label, createdAt, expiresAt, rotated } = tokens.find((it) => it.id === replacement.id);
    expect([label, Date.parse(expiresAt) - Date.parse(createdAt), rotated]).toEqual([
      "Nightly report",
      30 * 86_400_000,
      undefined,
    ]);
  }
  expect(tokens.find((it) => it.id === id).rotated).toBe(true);
  for (const [label, status] of [
    ["x".repeat(60), 200],
    ["x".repeat(61), 400],
    ["two\nlines", 400],
  ])
    expect((await ada.attempt("tokens_create", { label })).status).toBe(status);
});

test("a token's last use is listed at once, and stored only every few minutes and at a stop", async () => {
  const server = await startWardroom();
  await server.person("ada");
  const { id, token } = await server.operator.call("tokens_create", { name: "ada" });
  const listed = async () =>
    (await server.operator.call("tokens_list", { name: "ada" })).tokens.find((it) => it.id === id).usedAt;
  const stored = async () => (await server.sql(`select "usedAt" from tokens where id = '${id}'`))[0].usedAt;
  expect(await listed()).toBeNull();

  await server.as(token).call("users_me");
  const first = await listed();
  expect([typeof first, await stored()]).toEqual(["string", null]);
  server.clock.advance(5 * 60_000);
  await eventually(async () => expect(Number(await stored())).toBe(Date.parse(first)));

  await server.as(token).call("users_me");
  const second = await listed();
  await server.restart();
  expect([second > first, await listed()]).toEqual([true, second]);
});
