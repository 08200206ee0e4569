import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { linkIn, startMailpit } from "../fixtures/mailpit.ts";
import { serve } from "../fixtures/provider.ts";
import { eventually, scratch, startWardroom } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";

const MINUTE = 60_000;
const DEE = "dee@example.org";

const requestLink = (server, email) =>
  fetch(`${server.url}/sign-in/email`, {
    method: "POST",
    headers: { "content-type": "application/json", origin: server.url },
    body: JSON.stringify({ email }),
  });
const signsIn = async (link) => {
  const response = await fetch(link, { method: "POST", redirect: "manual", headers: { origin: new URL(link).origin } });
  return response.headers.get("location") === "/";
};
const settled = (server) =>
  eventually(async () => expect(await server.sql("select key from outbox where pending = 1")).toEqual([]));
const attempts = async (server) =>
  (await server.sql("select outcome from audit where capability = 'email_send' and outcome != 'started'")).length;

async function startMail(flags = [], change = (settings) => settings) {
  const mail = await startMailpit(...flags);
  const server = await startWardroom({ email: change(mail.settings) });
  const add = (more) => server.operator.call("users_add", { name: "dee", email: DEE, ...more });
  return { mail, server, add };
}

describe("signing in", () => {
  test("an invitation signs a new person in once, and ends if their address was wrong", { tags: ["E1"] }, async () => {
    const { mail, server, add } = await startMail();
    expect(await add()).toMatchObject({ invited: true });
    const [invitation] = await mail.received(DEE, 1);
    expect(invitation).toMatchObject({
      From: { Address: "wardroom@example.org" },
      Subject: "You are invited to Wardroom",
    });
    expect(JSON.stringify(await server.sql("select * from outbox"))).not.toMatch(/wr_|example\.org/);
    expect([await signsIn(linkIn(invitation)), await signsIn(linkIn(invitation))]).toEqual([true, false]);

    await add({ name: "eve", email: "mistyped@example.org" });
    const [stray] = await mail.received("mistyped@example.org", 1);
    await server.operator.call("users_update", { name: "eve", email: "eve@example.org" });
    expect(await signsIn(linkIn(stray))).toBe(false);
  });

  test("a sign-in link works once, for 15 minutes, and its request reveals nothing", { tags: ["E1"] }, async () => {
    const { mail, server, add } = await startMail();
    await add({ invite: false });
    const answers = await Promise.all([" Dee@Example.org ", "nobody@example.org"].map((it) => requestLink(server, it)));
    expect(await Promise.all(answers.map(async (it) => [it.status, await it.text()]))).toEqual(
      Array(2).fill([200, "{}"]),
    );
    const first = linkIn((await mail.received(DEE, 1))[0]);
    server.clock.advance(14 * MINUTE);
    expect([await signsIn(first), await signsIn(first)]).toEqual([true, false]);

    await requestLink(server, DEE);
    const second = linkIn((await mail.received(DEE, 2))[1]);
    await settled(server);
    server.clock.advance(15 * MINUTE);
    expect(await signsIn(second)).toBe(false);
    expect((await requestLink(server, "dee@example.org\r\nBcc: eve@example.org")).status).toBe(400);
  });

  test("asking again within a minute does not use up the hour's links", async () => {
    const { mail, server, add } = await startMail();
    await add({ invite: false });
    server.clock.advance(MINUTE - (server.clock.now() % MINUTE));
    await requestLink(server, DEE);
    await mail.received(DEE, 1);
    for (const _ of Array(6)) await requestLink(server, DEE);
    await settled(server);
    server.clock.advance(MINUTE);
    await requestLink(server, DEE);
    await mail.received(DEE, 2);
  });

  test("nobody who has a passkey, has sign-on or is disabled is sent a link", { tags: ["E1"] }, async () => {
    const { mail, server, add } = await startMail();
    const issuer = await serve((_, response) => response.writeHead(503).end());
    const oidc = { issuer, clientId: "wardroom", handleClaim: "name", create: "nobody" };
    await server.configure({ email: mail.settings, signIn: { oidc } });
    const names = ["keyed", "bound", "gone", "plain"];
    for (const name of names) await add({ name, email: `${name}@example.org`, invite: false });
    await server.operator.call("users_disable", { name: "gone" });
    await server.sql("insert into passkeys values ('key', 'keyed', 'Laptop', '', 0, 0, null)");
    await server.sql(`insert into bindings values ('bound', '${issuer}', 'bound', ${Date.now()}, null, 0)`);
    for (const name of names) await requestLink(server, `${name}@example.org`);
    await mail.received("plain@example.org", 1);
    await settled(server);
    for (const name of names.slice(0, 3)) expect(await mail.inbox(`${name}@example.org`), name).toEqual([]);
  });

  test("the operator can turn sign-in links off", async () => {
    const { server } = await startMail([], (settings) => ({ ...settings, signInLinks: false }));
    expect((await requestLink(server, DEE)).status).toBe(403);
  });
});

describe("notifications", () => {
  async function startMailedTeam(more) {
    const mail = await startMailpit();
    const team = await startTeam({ email: mail.settings, ...more });
    for (const name of ["ada", "ben", "cy"])
      await team.server.operator.call("users_update", { name, email: `${name}@example.org`, admin: name === "cy" });
    return { ...team, mail };
  }

  test("a waiting approval is mailed once with only a link, which decides nothing", { tags: ["R5"] }, async () => {
    const twice = [
      ["files_send", { to: "acme" }],
      ["files_send", { to: "globex" }],
    ];
    const { server, ada, mail } = await startMailedTeam({ plays: { merger: [twice] } });
    await ada.ask("plans", "@scribe merger");
    const approvals = await ada.approvals(2);
    const [notice] = await mail.received("ada@example.org", 1);
    expect(approvals.map(({ id }) => `${server.url}/#/approvals/${id}`)).toContain(linkIn(notice));
    expect(notice.Subject + notice.Text).not.toMatch(/merger|acme|scribe|plans|files_send/);
    await fetch(linkIn(notice));
    await ada.approvals(2);

    await settled(server);
    server.clock.advance(13 * 60 * MINUTE);
    await mail.received("ada@example.org", 2);
    expect(await mail.inbox("ben@example.org")).toEqual([]);
  });

  test("someone who has Wardroom open is mailed only of an approval that still waits five minutes later", async () => {
    const { server, ada, mail } = await startMailedTeam();
    await ada.subscribe({ live: "1" });
    await ada.ask("plans", "@scribe send");
    await ada.ask("plans", "@clerk send");
    const [quick, slow] = await ada.approvals(2);
    await eventually(async () => expect(await server.sql("select id from push_approvals")).toHaveLength(2));
    expect(await server.sql("select key from outbox")).toEqual([]);
    await ada.call("approvals_decide", { id: quick.id, decision: "deny" });
    await ada.jobIn(quick.job, "done");
    server.clock.advance(5 * MINUTE);
    expect(linkIn((await mail.received("ada@example.org", 1))[0])).toContain(slow.id);
  });

  test("a card is mailed while any of its calls waits, and counts once against the rate", async () => {
    const many = Array.from({ length: 12 }, (_, n) => ["files_send", { to: `firm ${n}` }]);
    const { server, ada, mail } = await startMailedTeam({ plays: { many: [many] } });
    await ada.subscribe({ live: "1" });
    await ada.ask("plans", "@scribe many");
    await ada.approvals(12);
    await ada.ask("plans", "@clerk send");
    await eventually(async () => expect(await server.sql("select id from push_approvals")).toHaveLength(13));
    const decide = (id) => ada.call("approvals_decide", { id, decision: "deny" });
    const [first] = await server.sql("select id from approvals where caller = 'scribe' order by id");
    await decide(first.id);

    // The call that the queued mail names is decided too, while the mail server is down.
    await mail.stop();
    server.clock.advance(5 * MINUTE);
    await eventually(async () => expect(await server.sql("select key from outbox")).toHaveLength(2));
    const queued = (await server.sql("select payload from outbox")).map(({ payload }) => JSON.parse(payload).id);
    const named = (await ada.approvals(12)).find(({ id, caller }) => caller === "scribe" && queued.includes(id));
    await decide(named.id);
    await mail.start();
    await eventually(async () => {
      server.clock.advance(5000);
      expect(await mail.inbox("ada@example.org")).toHaveLength(2);
    });
  });

  test("a person hears of their budget and admins of the others, and each chooses what they get", async () => {
    const budgets = { people: { "*": { tokensPerDay: 100 } } };
    const { server, settings, ada, ben, cy, mail } = await startMailedTeam({ budgets });
    await ada.jobIn(await ada.ask("plans", "@scribe hello"), "denied");
    expect(await mail.received("ada@example.org", 1)).toMatchObject([
      { Subject: "Wardroom: A budget needs your attention" },
    ]);

    await ben.call("push_choose", { way: "email", kind: "budget", wanted: false });
    await ben.call("push_choose", { way: "email", kind: "mention", wanted: true });
    await ben.jobIn(await ben.ask("plans", "@scribe hello"), "denied");
    await ada.call("rooms_say", { room: "plans", text: "@ben @cy look" });
    expect(await mail.received("ben@example.org", 1)).toMatchObject([{ Subject: "Wardroom: You were mentioned" }]);

    const scribe = { ...settings.agents.scribe, budget: { tokensPerDay: 100 } };
    await server.configure({ ...settings, budgets: {}, agents: { ...settings.agents, scribe } });
    await cy.jobIn(await cy.ask("plans", "@scribe hello"), "denied");
    expect(await mail.received("cy@example.org", 1)).toMatchObject([{ Subject: expect.stringContaining("budget") }]);
    await settled(server);
    expect(await mail.inbox("ben@example.org")).toHaveLength(1);
  });
});

describe("a mail server in trouble", () => {
  const finding = async (server) =>
    (await server.operator.call("doctor_examine")).findings.find(({ area }) => area === "email");
  const untilSent = (server, mail) =>
    eventually(async () => {
      server.clock.advance(5000);
      expect(await mail.inbox(DEE)).toHaveLength(1);
    });

  test("a mail outlasts a server that is down, a restart and a refusal for now, and arrives once", async () => {
    const { mail, server, add } = await startMail();
    await mail.stop();
    await add();
    await eventually(async () => expect(await attempts(server)).toBeGreaterThan(0));
    expect(await finding(server)).toMatchObject({ state: "failed", text: expect.stringContaining("ECONNREFUSED") });
    await server.stop();
    await mail.start();
    await mail.refuse({ Recipient: 451 });
    await server.start();
    const before = await attempts(server);
    await eventually(async () => expect(await attempts(server)).toBeGreaterThan(before));
    await mail.refuse({});
    await untilSent(server, mail);
    await settled(server);
    // The admin's own link, and the one that arrived.
    expect(await server.sql("select id from tokens where kind = 'login'")).toHaveLength(2);
    expect(await finding(server)).toMatchObject({ state: "ok" });
  });

  test("a wrong password is named, and the mail waits until it is mended", async () => {
    const folder = scratch({ users: "wardroom:p@ss/word\n" });
    const tls = ["--smtp-tls-cert", "sans:localhost", "--smtp-tls-key", "sans:localhost", "--smtp-require-starttls"];
    const withPassword = (password) => (settings) => ({
      ...settings,
      smtp: settings.smtp.replace("//", `//wardroom:${encodeURIComponent(password)}@`),
    });
    const { mail, server, add } = await startMail(
      ["--smtp-auth-file", `${folder}/users`, ...tls],
      withPassword("wrong"),
    );
    await add();
    expect((await finding(server)).text).toContain("refused the user name or password");
    await server.configure({ email: withPassword("p@ss/word")(mail.settings) });
    await untilSent(server, mail);
  });

  test("smtps:// on a port without TLS is explained in plain words", async () => {
    const withTls = (settings) => ({ ...settings, smtp: settings.smtp.replace("smtp:", "smtps:") });
    const { server } = await startMail([], withTls);
    expect(await finding(server)).toMatchObject({ state: "failed", text: expect.stringContaining("use smtp://") });
  });

  test("a mail that is refused for good is given up, and holds up no other", async () => {
    const { mail, server, add } = await startMail(["--smtp-allowed-recipients", "^dee@"]);
    await add({ name: "eve", email: "eve@example.org" });
    await add();
    await mail.received(DEE, 1);
    await settled(server);
    expect(await attempts(server)).toBe(2);
  });

  /** Invites dee through a relay that hangs up, once, in place of the first answer that matches. */
  async function inviteWithCut(answer) {
    const mail = await startMailpit();
    let wasCut = false;
    const relay = createServer((client) => {
      const upstream = connect(Number(mail.smtp.split(":")[1]), "127.0.0.1");
      client.pipe(upstream);
      upstream.on("data", (line) => {
        if (wasCut || !answer.test(line)) return client.write(line);
        wasCut = true;
        client.destroy();
      });
      client.on("close", () => upstream.destroy());
    }).listen(0, "127.0.0.1");
    await once(relay, "listening");
    onTestFinished(() => relay.close());
    const server = await startWardroom({
      email: { ...mail.settings, smtp: `smtp://127.0.0.1:${relay.address().port}` },
    });
    await server.operator.call("users_add", { name: "dee", email: DEE });
    return { mail, server };
  }

  test("a mail is sent again if the connection broke before the server asked for its text", async () => {
    const { mail, server } = await inviteWithCut(/^354/m);
    await untilSent(server, mail);
    await settled(server);
    expect(await attempts(server)).toBe(2);
  });

  test("a mail whose receipt was lost is not sent again", async () => {
    const { mail, server } = await inviteWithCut(/queued/);
    const [invitation] = await mail.received(DEE, 1);
    await settled(server);
    expect([await attempts(server), await signsIn(linkIn(invitation))]).toEqual([1, true]);
  });
});
