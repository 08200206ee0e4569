import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { oauthHost } from "./mcp-client.ts";
import { replicaOf, signedIn, visitorOf } from "./visitor.ts";

const CALLBACK = "http://127.0.0.1:4711/callback";
const VERIFIER = "v".repeat(43);
const PRESET = { editor: { name: "Editor", redirectUris: [CALLBACK] } };

const requestOf = (more) =>
  String(
    new URLSearchParams({
      ...{ response_type: "code", client_id: "editor", redirect_uri: CALLBACK, state: "s" },
      ...{ code_challenge: hash("sha256", VERIFIER, "base64url"), code_challenge_method: "S256", ...more },
    }),
  );

async function start(mcp = {}, settings = {}) {
  const server = await startWardroom({ ...settings, signIn: { mcp: { clients: PRESET, ...mcp } } });
  const ada = await signedIn(server, "ada", { admin: true });
  const form = (path, fields) =>
    visitorOf(server).send(path, { method: "POST", body: `${new URLSearchParams(fields)}` });
  const token = async (fields, at = "") => (await form(`${at}/oauth/token`, { client_id: "editor", ...fields })).body;
  const decide = async (request, decision = "allow") =>
    new URL((await ada.call("clients_decide", { request, decision })).redirect).searchParams;
  const code = async (more) => (await decide(requestOf(more))).get("code");
  const redeem = (code, more, at) =>
    token({ grant_type: "authorization_code", code, code_verifier: VERIFIER, ...more }, at);
  return {
    ...{ server, ada, form, token, decide, code, redeem },
    connect: async () => redeem(await code()),
    refresh: ({ refresh_token }, at) => token({ grant_type: "refresh_token", refresh_token }, at),
    works: async ({ access_token }) => (await server.as(access_token).attempt("users_me")).status === 200,
    register: (metadata) => visitorOf(server).post("/oauth/register", metadata),
    review: (more) => ada.attempt("clients_review", { request: requestOf(more) }),
  };
}

test.each([
  ["SDK 1", { Client, StreamableHTTPClientTransport }, {}, "127.0.0.1", "127.0.0.1"],
  ["SDK 2", v2, {}, "localhost", "127.0.0.1"],
  ["SDK 2, at the starter by its IP address,", v2, {}, "127.0.0.1", "localhost"],
  ["SDK 2, speaking 2026", v2, { versionNegotiation: { mode: "auto" } }, "127.0.0.1", "127.0.0.1"],
])(
  "%s finds where to sign in, gets a model token, and refreshes it in one session",
  { tags: ["I1", "I3"] },
  async (_, sdk, options, host, listener) => {
    const { server, ada, decide } = await start({}, { listen: `${listener}:0` });
    const authProvider = oauthHost();
    const address = new URL(`${server.url.replace(listener, host)}/mcp`);
    const transport = () => new sdk.StreamableHTTPClientTransport(address, { authProvider });
    const newClient = () => new sdk.Client({ name: "test", version: "1" }, options);
    const [first, client] = [transport(), newClient()];
    await expect(newClient().connect(first)).rejects.toThrow();

    const { next } = await ada.send(authProvider.kept.asked);
    const answer = await decide(next.split("#/authorize?")[1]);
    expect(answer.get("state")).toBe("a state");
    await first.finishAuth(sdk === v2 ? answer : answer.get("code"));
    await client.connect(transport());
    onTestFinished(() => client.close());
    const me = async () => (await client.callTool({ name: "users_me", arguments: {} })).structuredContent.name;
    expect(await me()).toBe("ada");

    const before = authProvider.kept.tokens;
    for (const name of ["users_add", "approvals_decide", "tokens_create", "clients_decide", "passkeys_begin"])
      expect((await server.as(before.access_token).attempt(name)).status, name).toBe(404);
    server.clock.advance(3600_000);
    expect(await me()).toBe("ada");
    expect(authProvider.kept.tokens.refresh_token).not.toBe(before.refresh_token);

    const { clients } = await ada.call("clients_list");
    expect(clients).toMatchObject([{ name: "Editor", destination: null }]);
    await ada.call("clients_revoke", { id: clients[0].id });
    await expect(me()).rejects.toThrow();
  },
);

test("an MCP client's token does not open the model API, as a model token that its person makes does", {
  tags: ["I3"],
}, async () => {
  const { ada, server, connect } = await start();
  const status = async (token) =>
    (await fetch(`${server.url}/v1/models`, { headers: { authorization: `Bearer ${token}` } })).status;
  expect(await status((await connect()).access_token)).toBe(401);
  expect(await status((await ada.call("tokens_create", { forModel: true })).token)).toBe(200);
});

test("a code works once, for two minutes, with its own verifier, client and address", { tags: ["I3"] }, async () => {
  const { server, code, redeem, refresh, works, token } = await start();
  const faults = [
    { code_verifier: "w".repeat(43) },
    { code_verifier: "" },
    { client_id: "other" },
    { redirect_uri: "x" },
  ];
  for (const fault of faults) expect((await redeem(await code(), fault)).error).toBe("invalid_grant");
  expect((await redeem(await code(), { resource: "https://other.example/mcp" })).error).toBe("invalid_target");
  expect((await refresh({ refresh_token: await code() })).error).toBe("invalid_grant");
  expect((await token({ grant_type: "password" })).error).toBe("unsupported_grant_type");

  const [spent, late] = [await code(), await code()];
  expect(await works({ access_token: spent })).toBe(false);
  const tokens = await redeem(spent, {}, await replicaOf(server));
  expect(await works(tokens)).toBe(true);
  expect((await redeem(spent)).error).toBe("invalid_grant");
  expect(await works(tokens)).toBe(false);
  const timely = await code();
  server.clock.advance(110_000);
  expect(await works(await redeem(timely))).toBe(true);
  server.clock.advance(10_000);
  expect((await redeem(late)).error).toBe("invalid_grant");
});

test("a refresh token rotates and is stored hashed; a prompt repeat is forgiven, and a later one ends the client", {
  tags: ["I3"],
}, async () => {
  const { server, connect, refresh, works } = await start();
  const first = await connect();
  const [second, twin] = await Promise.all([refresh(first), refresh(first, await replicaOf(server))]);
  expect(twin.refresh_token).toBe(second.refresh_token);
  for (const tokens of [first, second, twin]) expect(await works(tokens)).toBe(true);
  const stored = JSON.stringify([await server.sql("select * from consents"), await server.sql("select * from tokens")]);
  expect(stored).not.toMatch(/wr_[\w-]{43}/);

  server.clock.advance(25_000);
  expect((await refresh(first)).refresh_token).toBe(second.refresh_token);
  server.clock.advance(5000);
  expect((await refresh(first)).error).toBe("invalid_grant");
  expect(await works(second)).toBe(false);
  expect((await refresh(second)).error).toBe("invalid_grant");
  expect(await server.sql("select actor from audit where via = 'oauth' and outcome = 'denied'")).toEqual([
    { actor: "ada" },
  ]);
});

test("refreshing neither piles tokens up nor outlasts the consent", { tags: ["I3"] }, async () => {
  const { server, connect, refresh, works } = await start({ days: 1 });
  let tokens = await connect();
  for (let round = 0; round < 10; round++) tokens = await refresh(tokens);
  expect(await server.sql("select id from tokens where kind = 'model'")).toHaveLength(8);
  server.clock.advance(23.5 * 3600_000);
  tokens = await refresh(tokens);
  expect(await works(tokens)).toBe(true);
  server.clock.advance(0.5 * 3600_000);
  expect([await works(tokens), (await refresh(tokens)).error]).toEqual([false, "invalid_grant"]);
});

test("revocation, disabling the person and turning OAuth off each end a client, with its streams", {
  tags: ["I3"],
}, async () => {
  const { server, ada, form, connect, refresh, works } = await start();
  await ada.call("rooms_create", { name: "plans" });
  for (const which of ["access_token", "refresh_token"]) {
    const tokens = await connect();
    const stream = await server.as(tokens.access_token).subscribe({ room: "plans" });
    expect([stream.status, (await form("/oauth/revoke", { token: tokens[which] })).status]).toEqual([200, 200]);
    await eventually(() => expect(stream.ended).toBe(true));
    expect((await refresh(tokens)).error).toBe("invalid_grant");
  }

  const [tokens, bob] = [await connect(), await server.person("bob")];
  const [{ id }] = (await ada.call("clients_list")).clients;
  expect((await bob.attempt("clients_revoke", { id })).status).toBe(404);
  expect((await bob.attempt("clients_list", { name: "ada" })).status).toBe(403);
  for (const token of [bob.token, "", `wr_x.${id}`]) expect((await form("/oauth/revoke", { token })).status).toBe(200);
  expect([await works(tokens), await works({ access_token: bob.token })]).toEqual([true, true]);

  await server.configure({ signIn: { mcp: { enabled: false } } });
  expect(await works(tokens)).toBe(false);
  expect((await ada.send("/.well-known/oauth-authorization-server")).status).toBe(404);
  expect((await ada.post("/mcp")).headers["www-authenticate"]).toBe('Bearer realm="wardroom"');
  await server.configure({});
  await server.operator.call("users_disable", { name: "ada" });
  await server.operator.call("users_enable", { name: "ada" });
  expect([await works(tokens), (await refresh(tokens)).error]).toEqual([false, "invalid_grant"]);
});

test("a client is sent back to the browser once the identity provider has not answered for its person", {
  tags: ["I4"],
}, async () => {
  const { server, connect, refresh, works } = await start();
  const oidc = { issuer: server.url, clientId: "w", handleClaim: "upn", create: "nobody", sessionHours: 0.5 };
  await server.configure({ signIn: { mcp: { clients: PRESET }, oidc } });
  await server.operator.call("users_bind", { name: "ada", subject: "s1" });
  const tokens = await refresh(await connect());
  expect(await works(tokens)).toBe(true);
  server.clock.advance(0.5 * 3600_000);
  expect([await works(tokens), (await refresh(tokens)).error]).toEqual([false, "invalid_grant"]);
});

test("a person connects 100 clients and no more", async () => {
  const { ada, code } = await start();
  await Promise.all(Array.from({ length: 100 }, () => code()));
  const { body } = await ada.attempt("clients_decide", { request: requestOf(), decision: "allow" });
  expect(body.error.message).toMatch(/100 connected clients/);
});

test("a registration is taken at each limit, and cut or refused past it", async () => {
  const { server, register } = await start();
  const outcome = async (redirect_uris, client_name = "E") => (await register({ redirect_uris, client_name })).body;
  const long = (length) => CALLBACK.padEnd(length, "x");
  expect((await outcome(Array(20).fill(CALLBACK))).redirect_uris).toHaveLength(20);
  expect((await outcome(Array(21).fill(CALLBACK))).error_description).toMatch(/1 to 20/);
  expect((await outcome([long(500)])).redirect_uris).toHaveLength(1);
  expect((await outcome([long(501)])).error_description).toMatch(/500 characters/);
  for (const length of [60, 61])
    expect((await outcome([CALLBACK], "😀".repeat(length))).client_name).toBe("😀".repeat(60));
  expect((await outcome([long(500), long(500), long(76)])).client_id).toHaveLength(1500);
  expect((await outcome([long(500), long(500), long(77)])).error_description).toMatch(/too long/);

  const padded = (bytes) => ({ method: "POST", body: JSON.stringify({ redirect_uris: [CALLBACK] }).padEnd(bytes) });
  expect((await visitorOf(server).send("/oauth/register", padded(65_536))).status).toBe(201);
  expect((await visitorOf(server).send("/oauth/register", padded(65_537))).body.error_description).toMatch(/64 KiB/);
});

test("only a signed-in person consents, and only to a sound request for a registered address", {
  tags: ["I1"],
}, async () => {
  const { server, ada, decide, review } = await start();
  const input = { request: requestOf(), decision: "allow" };
  expect((await visitorOf(server).attempt("clients_decide", input)).status).toBe(401);
  expect((await (await server.token("ada")).attempt("clients_decide", input)).status).toBe(403);
  const refusal = Object.fromEntries(await decide(requestOf(), "deny"));
  expect(refusal).toEqual({ error: "access_denied", state: "s", iss: server.url });

  const { body } = await review({ redirect_uri: "http://127.0.0.1:5000/callback" });
  expect(body).toMatchObject({ name: "Editor", vouchedBy: "configuration", days: 30 });
  const names = body.capabilities.map(({ name }) => name);
  expect([names.includes("rooms_say"), names.includes("users_add")]).toEqual([true, false]);
  const addresses = [`${CALLBACK}/x`, `${CALLBACK}#x`, "http://127.0.0.1:1@evil.example/callback", "javascript:1", ""];
  const faults = [
    ...addresses.map((redirect_uri) => ({ redirect_uri })),
    ...[{ code_challenge_method: "plain" }, { code_challenge: "" }, { response_type: "token" }],
    ...[{ resource: "https://other.example/mcp" }, { client_id: "constructor" }],
  ];
  for (const fault of faults) {
    const { status } = await ada.attempt("clients_decide", { ...input, request: requestOf(fault) });
    expect([400, 404], JSON.stringify(fault)).toContain(status);
  }
  expect(await server.sql("select id from consents")).toEqual([]);
});

test("a client registers itself for the person's machine and for listed origins alone, and stores nothing", async () => {
  const { server, register, review } = await start({ redirectOrigins: ["https://app.example.org"] });
  const [listed, foreign] = ["https://app.example.org/back", "https://app.example.org.evil.example/back"];
  const { status, body } = await register({
    client_name: "Edi\u202etor\n",
    redirect_uris: [foreign, listed, CALLBACK],
  });
  expect([status, body.redirect_uris]).toEqual([201, [listed, CALLBACK]]);
  const { client_id } = body;
  const shown = { name: "Edi tor", vouchedBy: null, destination: "https://app.example.org" };
  expect((await review({ client_id, redirect_uri: listed })).body).toMatchObject(shown);
  expect((await review({ client_id, redirect_uri: foreign })).status).toBe(400);
  expect((await review({ client_id: `X${client_id.slice(1)}` })).status).toBe(404);
  for (const uri of [foreign, "javascript://localhost/%0aalert(1)", "http://app.example.org/back"])
    expect((await register({ redirect_uris: [uri] })).body.error).toBe("invalid_redirect_uri");
  for (const junk of [null, {}, { redirect_uris: Array(9).fill(CALLBACK + "x".repeat(400)) }])
    expect((await register(junk)).body.error).toBe("invalid_client_metadata");

  await server.configure({});
  expect((await review({ client_id, redirect_uri: listed })).status).toBe(400);
  await server.configure({ signIn: { mcp: { register: false } } });
  expect((await register({ redirect_uris: [CALLBACK] })).body.error).toBe("access_denied");
  expect((await review({ client_id })).status).toBe(404);
});

test("a client ID metadata document is fetched only from a listed site, and must be small and its own", async () => {
  const fetched = [];
  const site = createServer(({ url }, response) => {
    fetched.push(url);
    if (url === "/moved") return response.writeHead(302, { location: "/client" }).end();
    const client_id = origin + (url === "/borrowed" ? "/client" : url);
    const document = JSON.stringify({ client_id, client_name: "Published", redirect_uris: [CALLBACK] });
    response.end(document.padEnd(16_384 + (url === "/large")));
  }).listen(0, "127.0.0.1");
  await once(site, "listening");
  onTestFinished(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const { server, review, code, redeem, works } = await start();
  const client_id = `${origin}/client`;
  expect([(await review({ client_id })).status, fetched]).toEqual([404, []]);

  await server.configure({ signIn: { mcp: { documentOrigins: [origin] } } });
  for (const path of ["/moved", "/borrowed", "/large"])
    expect((await review({ client_id: origin + path })).status).toBe(503);
  expect(fetched).not.toContain("/client");
  expect((await review({ client_id })).body).toMatchObject({ name: "Published", vouchedBy: new URL(origin).host });
  expect(await works(await redeem(await code({ client_id }), { client_id }))).toBe(true);
});
