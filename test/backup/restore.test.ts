import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DAY, HOUR } from "../../src/kernel/clock.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { REASON } from "../guard/stage.ts";
import { startWithProvider } from "../identity/provider.ts";
import { visitorOf } from "../identity/visitor.ts";
import { startTeam } from "../jobs/team.ts";
import { isWhole, safe, session, succeeds } from "./drill.ts";

const read = (...path) => readFileSync(join(...path), "utf8");

test("a restore is whole, repeats no write, revives no token or expired message, and records the gap", {
  tags: ["O2"],
}, async () => {
  const rules = { model: "main", allow: ["files_*"], ask: ["files_send"] };
  const team = await startTeam({
    agents: { scribe: rules, clerk: rules, bot: { grantable: ["files_look"] } },
    plays: { slowwrite: [[["files_write", {}]]], write: [[["files_write", {}]]] },
    people: { ask: ["files_send"] },
    push: { ntfy: "http://127.0.0.1:1" },
  });
  const { server, ada, ben, tools, held, asked } = team;
  const settings = { ...team.settings, push: undefined };
  const [root, bot] = [await server.person("root", { admin: true }), await server.token("bot")];
  const signedIn = await session(ada.link);
  await root.call("push_subscribe");
  await server.configure(settings);
  await server.sql("insert into passkeys values ('key', 'ada', 'Laptop', 'public', 0, 1, null)");
  for (const row of [
    `consents values ('con', 'ada', 'client', 'Client', 'http://127.0.0.1/', 'f', 's', null, 1, 1, ${Date.now() + DAY})`,
    "connections values ('ada', 'files', 'sealed', 1, 0)",
    `connection_attempts values ('ada', 'files', 'hash', 'sealed', ${Date.now() + DAY})`,
    `outbox (key, channel, destination, payload, pending, at, "keepUntil") values ('unsent', 'matrix', '!a:b', '{}', 1, 1, ${Date.now() + DAY})`,
  ])
    await server.sql(`insert into ${row}`);
  await server.operator.call("trust_set", { agent: "bot", level: 1 });
  const wish = { capability: "files_look", reason: REASON };
  const { approval } = (await bot.attempt("grants_request", wish)).body;
  await root.call("approvals_decide", { id: approval.id, decision: "approve" });
  const grant = await bot.call("grants_request", wish);

  const data = Buffer.from(Array.from({ length: 70_000 }, (_, at) => at % 256)).toString("base64");
  const file = await ada.call("attachments_add", { room: "plans", name: "a.png", mediaType: "image/png", data });
  await ada.call("rooms_say", { room: "plans", text: 'A walrus 🦭 said "hi"\n\u2028twice', attachments: [file.id] });
  await ada.call("board_set", { key: "plan/é", value: { step: 1 } });
  await ada.reply(await ada.ask("plans", "@scribe tides"));
  await team.room("brief", { retention: "1d", evidence: "keep" });
  await ada.call("rooms_say", { room: "brief", text: "Soon gone." });
  await eventually(() => expect(read(server.data, "evidence", "brief.jsonl")).toContain("Soon gone."));

  // Open at the time of the backup: a job that runs, one behind it, one that awaits approval, and an unspent approval.
  const running = await ada.ask("plans", "@scribe slowwrite");
  await held.reached("slowwrite");
  const queued = await ada.ask("plans", "@scribe write");
  const waiting = await ada.ask("plans", "@clerk send");
  const [pending] = await ada.approvals();
  const unspent = (await ben.attempt("files_send")).body.approval;
  expect(await (await session(ben.link))(server, "approvals_decide", { id: unspent.id, decision: "approve" })).toBe(
    200,
  );
  const history = await ada.read("plans");
  // Past its day, and not yet deleted: the server looks again only in 15 s, or after another message.
  await server.sql(`update events set at = at - ${2 * DAY} where room = 'brief'`);
  await server.sql(`insert into triggers values ('hourly', '', ${Date.now() - HOUR}, null, null)`);

  const backup = await safe();
  const before = Date.now();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  expect(readFileSync(backup.file).includes("walrus")).toBe(false);

  // The time that will be lost.
  held.release("slowwrite");
  await ada.call("approvals_decide", { id: pending.id, decision: "approve" });
  for (const job of [running, queued, waiting]) await ada.reply(job);
  await ben.call("files_send");
  const lost = await ada.call("rooms_say", { room: "plans", text: "Lost." });
  const [writes, turns] = [tools.calls.length, asked.length];
  expect(writes).toBe(4);
  await server.stop();

  const copy = await startWardroom(settings, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open));
  expect(await copy.sql("select id from events where room = 'brief'")).toEqual([]);
  for (const table of ["tokens", "passkeys", "push_subscribers", "consents", "connections", "connection_attempts"])
    expect(await copy.sql(`select * from ${table}`), table).toEqual([]);
  expect(await copy.sql("select key as id from outbox where pending = 0")).toEqual([{ id: "unsent" }]);
  expect(await copy.sql(`select name from triggers where "settledAt" > ${before}`)).toHaveLength(1);
  await copy.start();

  expect(await signedIn(copy)).toBe(401);
  expect((await copy.as(ada.token).attempt("rooms_list")).status).toBe(401);
  const [adaAgain, benAgain, botAgain] = await Promise.all(["ada", "ben", "bot"].map((name) => copy.token(name)));
  expect((await botAgain.attempt("files_look")).status).toBe(404);
  expect(await adaAgain.call("grants_verify", { token: grant.token })).toEqual({ valid: false, cause: "revoked" });
  expect((await benAgain.attempt("files_send")).status).toBe(202);
  expect((await adaAgain.attempt("approvals_decide", { id: pending.id, decision: "approve" })).status).toBe(409);
  expect((await copy.operator.call("audit_decisions", { verdict: "withdrawn" })).decisions).toMatchObject([
    { approval: pending.id, capability: "files_send", job: waiting, decider: null },
  ]);
  for (const id of [running, queued, waiting])
    expect(await adaAgain.call("jobs_get", { id })).toMatchObject({
      state: "ambiguous",
      status: expect.stringContaining("restored"),
    });

  // The card of the job that was waiting is changed in place.
  const card = history.findLast(({ job }) => job === waiting);
  const withdrawn = expect.objectContaining({ id: card.id, text: "The approval for files_send was withdrawn." });
  expect((await adaAgain.read("plans")).slice(0, history.length)).toEqual(
    history.with(history.indexOf(card), withdrawn),
  );
  expect((await adaAgain.call("attachments_get", { id: file.id })).data).toBe(data);
  expect((await adaAgain.call("board_get", { key: "plan/é" })).value).toEqual({ step: 1 });
  await eventually(async () =>
    expect(JSON.stringify(await adaAgain.call("rooms_search", { query: "walrus" }))).toContain("twice"),
  );
  expect(read(copy.data, "evidence", "brief.jsonl")).toContain("Soon gone.");
  expect(read(copy.folder, "wardroom.lock")).toBe(read(server.folder, "wardroom.lock"));

  const reply = await adaAgain.reply(await adaAgain.ask("plans", "@scribe afterwards"));
  expect(reply.id).toBeGreaterThan(lost.id);
  expect([tools.calls.length, asked.slice(turns)]).toEqual([writes, ["afterwards"]]);

  const [gap, ...others] = await copy.sql("select * from audit where capability = 'restore'");
  const [from, to] = gap.input.split("/").map(Date.parse);
  expect([gap.outcome, others, from >= before, to > from]).toEqual(["gap", [], true, true]);
  expect(
    await copy.sql("select seq from audit where capability = 'backups_begin' and outcome = 'started'"),
  ).toHaveLength(1);
  await isWhole(copy);
});

test("after a restore nobody signs on until they are let back in, so one who left in the gap stays out", {
  tags: ["O2"],
}, async () => {
  const names = ["ada", "ben", "cy", "dee"];
  const { server } = await startWithProvider(Object.fromEntries(names.map((it) => [it, { preferred_username: it }])));
  async function signsOn(name) {
    const visitor = visitorOf(server);
    const form = (await visitor.send((await visitor.send("/sign-in/oidc")).next)).next;
    await visitor.send((await visitor.send((await visitor.send(`${form}?account=${name}`)).next)).next);
    return (await visitor.attempt("users_me")).status === 200;
  }
  const inside = async () => (await Promise.all(names.map(async (name) => ((await signsOn(name)) ? name : [])))).flat();
  expect(await inside()).toEqual(names);
  await server.operator.call("users_disable", { name: "dee" });
  await server.stop();
  await succeeds(server.cli("restore", "--in-place"));
  await server.start();

  expect(await inside()).toEqual([]);
  await server.operator.call("users_link", { name: "ada" });
  expect(await inside()).toEqual(["ada"]);
  expect((await server.operator.attempt("users_link", { name: "dee" })).status).toBe(409);
  await server.operator.call("users_disable", { name: "ben" });
  expect((await succeeds(server.cli("user", "readmit"))).stdout).toBe("Let back in: cy.\n");
  expect(await inside()).toEqual(["ada", "cy"]);
});

test("a restore repeats the removals that came after its backup, and only those", { tags: ["O2"] }, async () => {
  const settings = { agents: { bot: {} } };
  const server = await startWardroom(settings);
  const { operator } = server;
  const ada = await server.person("ada", { admin: true, groups: ["hr", "staff"] });
  for (const name of ["ben", "cy"]) await server.person(name);
  await ada.call("rooms_create", { name: "plans", members: ["ben", "cy"], open: true });
  for (const [id, name] of [
    ["lost", "ada"],
    ["kept", "ada"],
    ["left", "ben"],
  ])
    await server.sql(`insert into passkeys values ('${id}', '${name}', 'Laptop', 'public', 0, 1, null)`);
  await ada.call("rooms_remove", { room: "plans", member: "cy" });
  await ada.call("rooms_invite", { room: "plans", member: "cy" });
  const secret = await ada.call("rooms_say", { room: "plans", text: "The password is walrus." });
  const pinned = await ada.call("rooms_say", { room: "plans", text: "Kept." });
  for (const { id } of [secret, pinned]) await ada.call("rooms_pin", { room: "plans", id });
  const open = { classification: "internal", readers: ["everyone"] };
  for (const source of ["layoffs", "pay"]) await operator.call("knowledge_add", { source, text: "Words.", ...open });
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));

  await ada.call("rooms_delete", { room: "plans", id: secret.id });
  await ada.call("rooms_remove", { room: "plans", member: "ben" });
  await ada.call("rooms_retention", { room: "plans", retention: "30d", evidence: "none" });
  await ada.call("rooms_update", { room: "plans", open: false, owner: "cy" });
  await operator.call("users_update", { name: "ada", admin: false, groups: ["staff", "new"] });
  await operator.call("knowledge_remove", { source: "layoffs" });
  await operator.call("knowledge_classify", { source: "pay", classification: "restricted", readers: ["ada"] });
  await operator.call("trust_set", { agent: "bot", level: 0.1 });
  await operator.call("passkeys_remove", { id: "lost" });
  await operator.call("pauses_add", { agent: "bot" });
  await operator.call("keys_rotate", { overlapDays: 0 });
  await server.stop();
  appendFileSync(join(server.data, "removals.jsonl"), '\n{"cut short');
  await succeeds(server.cli("user", "disable", "ben"));
  expect(read(server.data, "removals.jsonl")).not.toMatch(/walrus|layoffs/);

  const copy = await startWardroom(settings, { stopped: true });
  const foreign = join(backup.folder, "foreign.jsonl");
  writeFileSync(foreign, JSON.stringify({ installation: "other", seq: 1, id: "rem", kind: "member", fields: {} }));
  const restore = (path) => copy.cli("restore", backup.file, ...backup.open, "--keep-passkeys", "--removals", path);
  expect((await restore(foreign)).stderr).toContain("belongs to another installation");
  expect((await succeeds(restore(server.data))).stdout).toContain("14 removals from the gap were made again");
  await copy.start();
  expect(await copy.operator.call("users_readmit")).toEqual({ names: ["ada", "cy"] });
  const again = await copy.token("ada");
  expect(await again.call("users_me")).toMatchObject({ admin: false, groups: ["staff"] });
  expect((await again.call("rooms_list")).rooms).toMatchObject([
    { members: ["ada", "cy"], retention: "30d", owner: "cy" },
  ]);
  expect((await again.call("rooms_browse")).rooms).toEqual([]);
  expect((await again.call("rooms_pinned", { room: "plans" })).events).toMatchObject([{ text: "Kept." }]);
  const texts = (await again.read("plans")).filter(({ type }) => type === "message").map(({ text }) => text);
  expect(texts).toEqual(["", "Kept."]);
  expect((await copy.operator.call("knowledge_list")).sources).toMatchObject([{ source: "pay", readers: ["ada"] }]);
  expect(await copy.operator.call("trust_get", { agent: "bot" })).toMatchObject({ level: 0.1 });
  expect(await copy.sql("select id from passkeys")).toEqual([{ id: "kept" }]);
  expect(await copy.sql("select kind, name from pauses")).toEqual([{ kind: "agent", name: "bot" }]);
  expect(await copy.operator.call("keys_rotate")).toMatchObject({ generation: 3 });
  await isWhole(copy);

  // As after point-in-time recovery: the database forgets a removal, and the data folder does not.
  await copy.operator.call("rooms_remove", { room: "plans", member: "cy" });
  await copy.stop();
  // When the owner is removed, the change of owner is recorded after it.
  await copy.sql("delete from removals where seq >= (select max(seq) from removals where kind = 'member')");
  await copy.sql("insert into members values ('plans', 'cy', 0, 0)");
  await succeeds(copy.cli("restore", "--in-place"));
  expect(await copy.sql("select handle from members")).toEqual([{ handle: "ada" }]);
});

test("a restore keeps profiles, but not an address or an avatar that was since replaced or removed", {
  tags: ["O2", "I6"],
}, async () => {
  const server = await startWardroom();
  const avatar = Buffer.from("\x89PNG", "latin1").toString("base64");
  for (const name of ["ada", "ben"]) {
    await server.person(name, { email: `${name}@example.org` });
    await server.operator.call("users_profile", { name, displayName: `${name} K`, avatar });
  }
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  await succeeds(server.cli("user", "email", "ben", "ben@example.com"));
  await server.operator.call("users_profile", { name: "ben", avatar: null });
  await server.stop();
  const copy = await startWardroom({}, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  await copy.start();
  const { users } = await copy.operator.call("users_list");
  expect(users.map(({ displayName, email, avatar }) => [displayName, email, Boolean(avatar)])).toEqual([
    ["ada K", "ada@example.org", true],
    ["ben K", undefined, false],
  ]);
});

test("a restore does not overlook the removals in an old data folder beside the new one", {
  tags: ["O2"],
}, async () => {
  const server = await startWardroom();
  await server.person("ben");
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  await succeeds(server.cli("user", "disable", "ben"));
  await server.stop();

  const copy = await startWardroom({}, { stopped: true });
  const old = `${copy.data}.old`;
  cpSync(server.data, old, { recursive: true });
  const restore = (...options) => copy.cli("restore", backup.file, ...backup.open, ...options);
  expect((await restore()).stderr).toContain(`Add --removals ${old} to repeat them`);
  await succeeds(restore("--removals", old));
  expect((await succeeds(copy.cli("user", "list"))).stdout).toMatch(/ben +disabled/);
});

test("a restore takes back edited text and deleted keys, also by way of a folder that was never served", {
  tags: ["O2"],
}, async () => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  await ada.call("rooms_create", { name: "plans" });
  const say = async (text) => (await ada.call("rooms_say", { room: "plans", text })).id;
  const [secret, extended] = [await say("The password is walrus."), await say("Lunch at one.")];
  for (const key of ["layoffs", "menu"]) await ada.call("board_set", { room: "plans", key, value: "walrus" });
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  await ada.call("rooms_edit", { room: "plans", id: secret, text: "Ask me for the password." });
  await ada.call("rooms_edit", { room: "plans", id: extended, text: "Lunch at one. Bring a fork." });
  await ada.call("board_set", { room: "plans", key: "new", value: 1 });
  for (const key of ["layoffs", "new"]) await ada.call("board_delete", { room: "plans", key });
  await server.stop();
  expect(read(server.data, "removals.jsonl")).not.toMatch(/walrus|password|layoffs/);

  const [unserved, copy] = [await startWardroom({}, { stopped: true }), await startWardroom({}, { stopped: true })];
  await succeeds(unserved.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", unserved.data));
  await copy.start();
  await copy.operator.call("users_readmit");
  const again = await copy.token("ada");
  const texts = (await again.read("plans")).filter(({ type }) => type === "message").map(({ text }) => text);
  expect(texts).toEqual([expect.stringContaining("its new text is lost"), "Lunch at one."]);
  expect((await again.call("rooms_search", { query: "walrus" })).results).toEqual([]);
  expect((await again.call("board_list", { room: "plans" })).keys.map(({ key }) => key)).toEqual(["menu"]);
  await eventually(() => expect(read(copy.data, "removals.jsonl").match(/"(edit|boardKey)"/g)).toHaveLength(2));
});

test("a backup is taken although the configuration does not load", async () => {
  const server = await startWardroom({ secret: "${ROOT}" }, { env: { ROOT: "r".repeat(40) } });
  await server.stop();
  const file = join(server.folder, "wardroom.yaml");
  const good = read(file);
  for (const fault of ["agents: { scribe: { modle: '${UNSET}' } }", "agents: [\n  oops: '"]) {
    writeFileSync(file, `${fault}\n${good}`);
    const backup = await safe();
    const { stderr } = await succeeds(server.cli("backup", backup.file, ...backup.lock));
    expect(stderr).toMatch(/wardroom.yaml:\d+.*does not load.*Backed up \d+ rows/s);
  }
});
