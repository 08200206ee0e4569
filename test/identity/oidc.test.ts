import { createHmac } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import fc from "fast-check";
import { decodeJwt, decodeProtectedHeader, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { checkConfig } from "../../src/app.ts";
import { runs } from "../fixtures/fuzz.ts";
import { serve } from "../fixtures/provider.ts";
import { eventually, scratch } from "../fixtures/wardroom.ts";
import { SECRET, startWithProvider } from "./provider.ts";
import { replicaOf, visitorOf } from "./visitor.ts";

/** Goes as far as the address to which the provider sends the browser back. */
async function toCallback(server, account, start = "") {
  const visitor = visitorOf(server);
  const asked = new URL((await visitor.send(`/sign-in/oidc${start}`)).next);
  const { next: form } = await visitor.send(asked);
  const { next: resume } = await visitor.send(`${form}?account=${account}`);
  return { visitor, asked, callback: (await visitor.send(resume)).next };
}

/** Who the browser now is, or what the sign-in page tells it. */
async function outcomeOf(visitor) {
  const { status, body } = await visitor.attempt("users_me");
  return status === 200 ? body : (await visitor.post("/sign-in")).body.problem;
}

async function signOn(server, account) {
  const { visitor, callback } = await toCallback(server, account);
  await visitor.send(callback);
  return outcomeOf(visitor);
}

async function withClaims(body, change, key) {
  const token = new SignJWT({ ...decodeJwt(body.id_token), ...change });
  return { ...body, id_token: await token.setProtectedHeader(decodeProtectedHeader(body.id_token)).sign(key) };
}

function replicaBeside(server) {
  const file = join(server.folder, "wardroom.yaml");
  writeFileSync(
    file,
    readFileSync(file, "utf8").replace(/listen: .*/, `listen: 127.0.0.1:0\npublicUrl: ${server.url}`),
  );
  return replicaOf(server);
}

const people = async (server) => (await server.operator.call("users_list")).users.map(({ name }) => name);

test("an account is bound to its subject, and its groups and role follow the provider at each sign-in", {
  tags: ["I4"],
}, async () => {
  const accounts = { s1: { preferred_username: "Ada", groups: ["Engineering", "Staff", "ops"] } };
  const mapping = { groups: { eng: ["Engineering"], sales: ["Sales"] }, admins: ["Staff"] };
  const { server } = await startWithProvider(accounts, mapping);
  const { visitor, asked, callback } = await toCallback(server, "s1", "?next=%23/rooms/plans");
  expect([...asked.searchParams.keys()]).toEqual(expect.arrayContaining(["state", "nonce", "code_challenge"]));
  expect((await visitor.send(callback)).next).toBe(`${server.url}/#/rooms/plans`);
  expect(await outcomeOf(visitor)).toMatchObject({ name: "ada", admin: true, groups: ["eng"] });

  accounts.s1 = { preferred_username: "renamed", groups: ["Sales"] };
  expect(await signOn(server, "s1")).toMatchObject({ name: "ada", admin: false, groups: ["sales"] });
  expect((await visitor.attempt("users_add", { name: "cy" })).status).toBe(404);
  expect(await people(server)).toEqual(["ada"]);

  server.clock.advance(12 * 3600_000);
  expect((await visitor.attempt("users_me")).status).toBe(401);
  await server.operator.call("users_disable", { name: "ada" });
  expect(await signOn(server, "s1")).toMatch(/ada is disabled/);
  const records = await server.sql("select actor, capability, outcome from audit where via = 'oidc' order by seq");
  expect(records.map((it) => Object.values(it).join(" "))).toEqual([
    "ada users_add ok",
    "ada login ok",
    "ada login ok",
    "ada login denied",
  ]);
});

test("a clash with a person, an agent or a reserved name fails, and only an admin's binding joins accounts", {
  tags: ["I4"],
}, async () => {
  const names = { s1: "ada", s2: "scribe", s3: "operator", s4: "ADA" };
  const accounts = Object.fromEntries(Object.entries(names).map(([sub, name]) => [sub, { preferred_username: name }]));
  const { server } = await startWithProvider(accounts, {}, { agents: { scribe: {} } });
  const [ada, bob] = [await server.person("ada", { admin: true }), await server.person("bob")];
  for (const sub of ["s1", "s2", "s3"]) expect(await signOn(server, sub)).toMatch(RegExp(`is taken.*"${sub}"`));

  expect((await bob.attempt("users_bind", { name: "ada", subject: "s1" })).status).toBe(404);
  expect((await ada.attempt("users_bind", { name: "scribe", subject: "s2" })).status).toBe(404);
  await ada.call("users_bind", { name: "ada", subject: "s1" });
  expect((await ada.attempt("users_bind", { name: "bob", subject: "s1" })).status).toBe(409);
  expect((await ada.attempt("users_bind", { name: "ada", subject: "s4" })).status).toBe(409);
  expect(await signOn(server, "s1")).toMatchObject({ name: "ada", admin: false });
  expect(await signOn(server, "s4")).toMatch(/is taken/);

  await server.sql("update bindings set issuer = 'https://former.example/'");
  expect(await signOn(server, "s1")).toMatch(/is taken/);
  await server.operator.call("users_bind", { name: "ada", subject: "s1" });
  await server.operator.call("users_unbind", { name: "ada" });
  expect((await ada.attempt("users_me")).status).toBe(401);
  expect(await signOn(server, "s1")).toMatch(/is taken/);
});

test("a change of issuer gives no access back to someone for whom the provider had stopped answering", {
  tags: ["I4"],
}, async () => {
  const { server, configure } = await startWithProvider({}, { sessionHours: 1 });
  const ada = await server.person("ada");
  await server.operator.call("users_bind", { name: "ada", subject: "s1" });
  server.clock.advance(3600_000);
  await configure({ sessionHours: 1, issuer: server.url });
  expect((await ada.attempt("users_me")).status).toBe(401);
  await server.operator.call("users_bind", { name: "ada", subject: "new" });
  expect((await ada.attempt("users_me")).status).toBe(200);
});

test("nobody gets an account unless the configuration says so, and leaving a required group ends access", {
  tags: ["I4"],
}, async () => {
  const accounts = { s1: { preferred_username: "ada", groups: ["Staff"] }, s2: { preferred_username: "bob" } };
  const { server, configure } = await startWithProvider(accounts, { create: "nobody" });
  expect(await signOn(server, "s1")).toMatch(/no account here/);
  await configure({ create: ["Staff"] });
  await server.operator.call("rooms_create", { name: "general", open: true });
  await server.operator.call("rooms_update", { room: "general", default: true });
  expect(await signOn(server, "s2")).toMatch(/no account here/);
  expect(await signOn(server, "s1")).toMatchObject({ name: "ada" });
  expect(await people(server)).toEqual(["ada"]);

  const token = await server.token("ada");
  expect((await token.call("rooms_list")).rooms).toMatchObject([{ name: "general" }]);
  await configure({ require: ["Staff"] });
  expect(await signOn(server, "s1")).toMatchObject({ name: "ada" });
  accounts.s1.groups = [];
  for (const sub of ["s1", "s2"]) expect(await signOn(server, sub)).toMatch(/not in a group/);
  expect((await token.attempt("users_me")).status).toBe(401);
});

test("a bound person's tokens and streams work only while the provider, or an admin's link, has answered for them", {
  tags: ["I4"],
}, async () => {
  const { server } = await startWithProvider({ s1: { preferred_username: "ada" } });
  await signOn(server, "s1");
  const [ada, bob] = [await server.token("ada"), await server.person("bob")];
  const statuses = () => Promise.all([ada, bob].map(async (it) => (await it.attempt("users_me")).status));
  const stream = await ada.subscribe({});
  server.clock.advance(12 * 3600_000 - 60_000);
  expect(await statuses()).toEqual([200, 200]);
  server.clock.advance(60_000);
  expect(await statuses()).toEqual([401, 200]);
  expect((await ada.attempt("users_me")).body.error.message).toContain(`sign on again at ${server.url}`);
  await eventually(() => expect(stream.ended).toBe(true));
  await signOn(server, "s1");
  expect(await statuses()).toEqual([200, 200]);

  await visitorOf(server).post((await server.operator.call("users_link", { name: "ada" })).link);
  server.clock.advance(12 * 3600_000);
  expect(await statuses()).toEqual([401, 200]);
  await visitorOf(server).post((await server.operator.call("users_link", { name: "ada" })).link);
  expect(await statuses()).toEqual([200, 200]);
});

test("with a refresh token, groups follow the provider, and whoever it removes is out in ten minutes", {
  tags: ["I4", "I5"],
}, async () => {
  const [ada, bob] = ["ada", "bob"].map((name) => ({ preferred_username: name, groups: ["Staff", "Admins"] }));
  const accounts = { ada, bob, cy: { preferred_username: "cy", groups: ["Staff"] } };
  const { server, provider } = await startWithProvider(accounts, { require: ["Staff"], admins: ["Admins"] });
  const issued = [];
  Object.assign(provider, { refreshes: true, tamper: (body) => issued.push(body.refresh_token) && body });
  for (const sub of Object.keys(accounts)) await signOn(server, sub);
  const tokens = await Promise.all(Object.keys(accounts).map((name) => server.token(name)));
  const roles = () => Promise.all(tokens.map(async (it) => (await it.attempt("users_me")).body.admin));
  const stream = await tokens[1].subscribe({});
  await replicaBeside(server);

  server.clock.advance(12 * 3600_000);
  await eventually(async () => expect(await roles()).toEqual([true, true, false]));
  expect(issued).toHaveLength(6);
  const stored = JSON.stringify(await server.sql("select * from bindings")) + server.log;
  expect(issued.filter((token) => stored.includes(token))).toEqual([]);

  ada.groups = ["Staff"];
  delete accounts.bob;
  accounts.cy.groups = [];
  server.clock.advance(10 * 60_000);
  await eventually(async () => expect(await roles()).toEqual([false, undefined, undefined]));
  await eventually(() => expect(stream.ended).toBe(true));

  provider.stop();
  server.clock.advance(11 * 3600_000);
  await eventually(() => expect(server.log).toContain("could not be asked"));
  expect((await roles())[0]).toBe(false);
  server.clock.advance(3600_000);
  expect((await roles())[0]).toBeUndefined();
});

test("an address is verified by the user info endpoint when the ID token does not say", async () => {
  const accounts = { s1: { email: "ada@example.org", email_verified: true } };
  const { server, provider } = await startWithProvider(accounts, { handleClaim: "email", handleDomain: "example.org" });
  provider.tamper = (body) => withClaims(body, { email: "ada@example.org", groups: [] }, provider.key);
  expect(await signOn(server, "s1")).toMatchObject({ name: "ada" });
});

test("a handle comes only from a verified address in the configured domain, in plain ASCII", {
  tags: ["I4"],
}, async () => {
  const accounts = {
    good: { email: "Ada.King@Example.org", email_verified: true },
    unverified: { email: "bob@example.org" },
    foreign: { email: "bob@notexample.org", email_verified: true },
    kelvin: { email: "\u212aim@example.org", email_verified: true },
    missing: {},
  };
  const { server } = await startWithProvider(accounts, { handleClaim: "email", handleDomain: "example.org" });
  for (const sub of Object.keys(accounts).slice(1))
    expect(await signOn(server, sub), sub).toMatch(/cannot be a handle/);
  expect(await signOn(server, "good")).toMatchObject({ name: "ada-king" });
});

test("the provider's answer works once, in time, in the browser that asked, and on any replica", {
  tags: ["I1", "I4"],
}, async () => {
  const { server } = await startWithProvider({ s1: { preferred_username: "ada" } });
  const [first, second] = [await toCallback(server, "s1", "?next=//evil.example"), await toCallback(server, "s1")];
  for (const other of [visitorOf(server), second.visitor]) {
    await other.send(first.callback);
    expect(await outcomeOf(other)).toMatch(/another browser/);
    expect(await outcomeOf(other)).toBeUndefined();
  }

  const replica = await replicaBeside(server);
  expect((await first.visitor.send(first.callback.replace(server.url, replica))).next).toBe(`${replica}/`);
  expect(await outcomeOf(first.visitor)).toMatchObject({ name: "ada" });
  await first.visitor.post("/logout");
  await first.visitor.send(first.callback);
  expect(await outcomeOf(first.visitor)).toMatch(/took too long/);

  const third = await toCallback(server, "s1");
  server.clock.advance(14.5 * 60_000);
  await third.visitor.send(third.callback);
  expect(await outcomeOf(third.visitor)).toMatchObject({ name: "ada" });
  server.clock.advance(0.5 * 60_000);
  await second.visitor.send(second.callback);
  expect(await outcomeOf(second.visitor)).toMatch(/took too long/);
});

test("an ID token with a wrong nonce, audience, issuer, age or signature signs nobody in", {
  tags: ["I4", "I5"],
}, async () => {
  const { server, provider } = await startWithProvider({ s1: { preferred_username: "ada" } });
  const reissue = (change, key = provider.key) => {
    provider.tamper = (body) => withClaims(body, change, key);
    return signOn(server, "s1");
  };
  for (const change of [{ nonce: "other" }, { aud: "other" }, { iss: "https://other.example" }, { exp: 1 }])
    expect(await reissue(change)).toMatch(/not accepted/);
  expect(await reissue({}, (await generateKeyPair("RS256")).privateKey)).toMatch(/not accepted/);
  expect(await reissue({ _claim_names: { groups: "src1" } })).toMatch(/too many/);
  expect(await people(server)).toEqual([]);
  expect(await reissue({})).toMatchObject({ name: "ada" });
  expect(server.log).toContain("nonce");
  expect(server.log).not.toContain(SECRET);
});

test("a refusal, a wrong client secret and an outage at the provider each come back to the sign-in page", async () => {
  const accounts = { s1: { preferred_username: "ada" } };
  const { server, provider, configure } = await startWithProvider(accounts, { clientSecret: "wrong-0123456789" });
  expect(await signOn(server, "stranger")).toMatch(/did not sign you in/);
  expect(await signOn(server, "s1")).toMatch(/not accepted/);
  expect(server.log).toContain("invalid_client");
  provider.stop();
  await configure({});
  const visitor = visitorOf(server);
  expect((await visitor.send("/sign-in/oidc?next=%23/account")).next).toBe(`${server.url}/#/account`);
  expect(await outcomeOf(visitor)).toMatch(/cannot be reached/);
});

test("the configuration must say who is created and where handles come from, and name an encrypted issuer", {
  tags: ["I4"],
}, async () => {
  const check = (oidc) =>
    checkConfig(join(scratch({ "wardroom.yaml": JSON.stringify({ signIn: { oidc } }) }), "wardroom.yaml"), {});
  const whole = { issuer: "https://id.example.org", clientId: "w", handleClaim: "upn", create: "nobody" };
  await check(whole);
  await expect(check({ ...whole, create: undefined })).rejects.toThrow(/oidc\.create/);
  await expect(check({ ...whole, handleClaim: undefined })).rejects.toThrow(/oidc\.handleClaim/);
  await expect(check({ ...whole, issuer: "http://id.example.org" })).rejects.toThrow(/plain http/);
});

test("a provider that publishes another issuer than the configured one signs nobody in", { tags: ["I4"] }, async () => {
  const { server, provider, configure } = await startWithProvider({ s1: { preferred_username: "ada" } });
  // Given the document's own address, the library accepts whichever issuer it names.
  await configure({ issuer: `${provider.issuer}/.well-known/openid-configuration` });
  const visitor = visitorOf(server);
  expect((await visitor.send("/sign-in/oidc")).next).toBe(`${server.url}/`);
  expect(await outcomeOf(visitor)).toMatch(/names another issuer/);
});

test("no answer of the token endpoint, and no claim, makes a sign-on fail unexplained", {
  timeout: 600_000,
}, async () => {
  const accounts = { s1: { preferred_username: "ada" } };
  const { server, provider } = await startWithProvider(
    accounts,
    { admins: ["Staff"] },
    { signIn: { attemptsPerMinute: 1e6 } },
  );
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("\0", "\ud800", "x".repeat(5000), undefined));
  const change = (...keys) => fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 1 });
  const claims = change("sub", "preferred_username", "groups", "_claim_names", "aud", "exp", "auth_time");
  const fields = change("access_token", "refresh_token", "id_token", "token_type", "expires_in", "error");
  await fc.assert(
    fc.asyncProperty(claims, fields, async (claims, fields) => {
      provider.tamper = async (body) => ({
        ...(await withClaims(body, claims, provider.key).catch(() => body)),
        ...fields,
      });
      const outcome = await signOn(server, "s1");
      expect(outcome.name ?? outcome).toMatch(/^ada$|not accepted|too many|cannot be a handle|is taken/);
    }),
    { ...runs(8), endOnFailure: true },
  );
});

/** ada has a webhook, push, a login link and a job that waits. `alive` tries all but the job. */
async function startWithAda(refreshes, tamper) {
  const accounts = { ada: { preferred_username: "ada", groups: ["Staff"] } };
  const pushed = [];
  const ntfy = await serve(async (request, response) => response.end(`${pushed.push(await json(request))}`));
  const secret = "a-webhook-secret-0123456789";
  const triggers = { alert: { webhook: { secret, form: "github" }, owner: "ada", room: "plans", text: "Alert." } };
  const settings = { agents: { laptop: {} }, triggers, push: { ntfy } };
  const { server, provider } = await startWithProvider(accounts, { require: ["Staff"] }, settings);
  Object.assign(provider, { refreshes, tamper });
  await signOn(server, "ada");
  const [ada, bob] = [await server.token("ada"), await server.person("bob")];
  await ada.call("rooms_create", { name: "plans", members: ["bob", "laptop"] });
  const { topic } = await ada.call("push_subscribe");
  await bob.call("push_subscribe");
  const job = await ada.ask("plans", "@laptop hello");
  let deliveries = 0;

  async function alive() {
    const body = JSON.stringify({ delivery: ++deliveries });
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
    const hook = await fetch(`${server.url}/hooks/alert`, { method: "POST", headers, body });
    const { id } = await bob.call("rooms_say", { room: "plans", text: "@ada hello" });
    // Notifications go out in order, so once bob has his, ada's was sent or never will be.
    await server.operator.call("rooms_create", { name: `marker${deliveries}`, members: ["bob"] });
    const marker = await server.operator.call("rooms_say", { room: `marker${deliveries}`, text: "@bob hello" });
    await eventually(() => expect(pushed.map(({ message }) => message)).toContain(`event ${marker.id}`));
    return { trigger: hook.ok, push: pushed.some((it) => it.topic === topic && it.message === `event ${id}`) };
  }
  const suspended = (expected) =>
    eventually(async () => expect((await server.operator.call("users_list")).users[0].suspended).toBe(expected));
  return { server, accounts, ada, bob, job, alive, suspended };
}

test("when the provider removes a person their triggers, jobs, push and links stop, until it takes them back", {
  tags: ["I4"],
}, async () => {
  const { server, accounts, ada, bob, job, alive, suspended } = await startWithAda(true);
  const { link } = await server.operator.call("users_link", { name: "ada" });
  const account = accounts.ada;
  delete accounts.ada;
  server.clock.advance(10 * 60_000);
  await suspended(true);
  await bob.jobIn(job, "cancelled");
  expect(await alive()).toEqual({ trigger: false, push: false });
  const visitor = visitorOf(server);
  await visitor.post(link);
  expect((await visitor.attempt("users_me")).status).toBe(401);

  accounts.ada = account;
  expect(await signOn(server, "ada")).toMatchObject({ name: "ada" });
  await eventually(async () => expect(await alive()).toEqual({ trigger: true, push: true }));
  await ada.call("users_me");

  account.groups = [];
  expect(await signOn(server, "ada")).toMatch(/not in a group/);
  await suspended(true);
});

test("with no refresh token a night away stops no trigger, and a week does, also once the provider is gone", {
  tags: ["I4"],
}, async () => {
  const { server, ada, alive, suspended } = await startWithAda(false);
  server.clock.advance(6 * 24 * 3600_000);
  expect((await alive()).trigger).toBe(true);
  server.clock.advance(24 * 3600_000);
  await suspended(true);
  expect(await alive()).toEqual({ trigger: false, push: false });

  await server.configure({ listen: new URL(server.url).host });
  expect((await ada.attempt("users_me")).status).toBe(401);
  await server.operator.call("users_link", { name: "ada" });
  await ada.call("users_me");
});

test("the end of a refresh token that lasts for one session, as Keycloak's does, stops no trigger", async () => {
  const refresh_token = new UnsecuredJWT({ typ: "Refresh" }).encode();
  const { server, ada, alive } = await startWithAda(true, (body) => (body.error ? body : { ...body, refresh_token }));
  server.clock.advance(10 * 60_000);
  await eventually(async () => expect((await ada.attempt("users_me")).status).toBe(401));
  expect(await alive()).toEqual({ trigger: true, push: true });
});

test("a refresh token is asked for by default, and a provider that refuses it still signs people on", {
  tags: ["I4"],
}, async () => {
  const { server, provider, configure } = await startWithProvider({ s1: { preferred_username: "ada" } });
  const scopeOf = (address) => new URL(address).searchParams.get("scope");
  expect(scopeOf((await toCallback(server, "s1")).asked)).toBe("openid profile email offline_access");

  provider.refusesOffline = true;
  const visitor = visitorOf(server);
  const { next: refusal } = await visitor.send((await visitor.send("/sign-in/oidc?next=%23/account")).next);
  const { next: again } = await visitor.send(refusal);
  expect(scopeOf(again)).toBe("openid profile email");
  const { next: resume } = await visitor.send(`${(await visitor.send(again)).next}?account=s1`);
  expect((await visitor.send((await visitor.send(resume)).next)).next).toBe(`${server.url}/#/account`);
  expect(await outcomeOf(visitor)).toMatchObject({ name: "ada" });
  expect(server.log).toContain("refused the scope offline_access");

  await configure({ offlineAccess: false });
  expect(scopeOf((await toCallback(server, "s1")).asked)).toBe("openid profile email");
});

test("a sign-on is repeated once when the token endpoint refuses offline access, as Keycloak's does", async () => {
  const { server, provider } = await startWithProvider({ s1: { preferred_username: "ada" } });
  provider.tamper = () => ({ error: "not_allowed", error_description: "Offline tokens not allowed" });
  const { visitor, callback } = await toCallback(server, "s1");
  const again = new URL((await visitor.send(callback)).next);
  expect(again.searchParams.get("scope")).toBe("openid profile email");
  expect((await visitor.send((await visitor.send(again)).next)).next).toBe(`${server.url}/`);
  expect(await outcomeOf(visitor)).toMatch(/not accepted/);
});

test("removing the provider gives no access back to someone who had lost it, and the others keep theirs", {
  tags: ["I4"],
}, async () => {
  const { server } = await startWithProvider({
    ada: { preferred_username: "ada" },
    bob: { preferred_username: "bob" },
  });
  for (const name of ["ada", "bob"]) await signOn(server, name);
  const [ada, bob] = [await server.token("ada"), await server.token("bob")];
  server.clock.advance(12 * 3600_000);
  await signOn(server, "bob");
  await server.configure({ listen: new URL(server.url).host });
  await eventually(async () => expect((await server.operator.call("users_list")).users[0].suspended).toBe(true));
  server.clock.advance(30 * 24 * 3600_000);
  expect((await ada.attempt("users_me")).status).toBe(401);
  await bob.call("users_me");
});

test("the provider sets an address only if it is verified and free, and a display name only if there is none", {
  tags: ["I6"],
}, async () => {
  const accounts = {
    s1: { preferred_username: "ada", name: "Ada L", email: "Ada@example.org", email_verified: false },
  };
  const { server } = await startWithProvider(accounts);
  await server.person("bob", { email: "bob@example.org" });
  async function profileAfter(claims) {
    Object.assign(accounts.s1, claims);
    expect(await signOn(server, "s1")).toMatchObject({ name: "ada" });
    const { displayName, email } = (await server.operator.call("users_list")).users[0];
    return [displayName, email];
  }
  expect(await profileAfter({})).toEqual(["Ada L", undefined]);
  expect(await profileAfter({ email_verified: true, name: "A. L." })).toEqual(["Ada L", "ada@example.org"]);
  expect(await profileAfter({ email: "BOB@example.org" })).toEqual(["Ada L", "ada@example.org"]);
  expect(server.log).toContain("an email address that bob has");
  expect(await profileAfter({ email: "al@example.org" })).toEqual(["Ada L", "al@example.org"]);
});
