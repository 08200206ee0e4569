import { once } from "node:events";
import { connect } from "node:net";
import { networkInterfaces } from "node:os";
import { request } from "undici";
import { expect, test } from "vitest";
import { startWardroom } from "../fixtures/wardroom.ts";

async function send(url, options = {}) {
  const { statusCode, headers, body } = await request(url, options);
  return { status: statusCode, headers, text: await body.text() };
}

const press = { method: "POST" };

async function signIn(link) {
  return (await send(link, press)).headers["set-cookie"].split(";")[0];
}

test("only health, login and the app's files are open", { tags: ["I1"] }, async () => {
  const server = await startWardroom();
  const closed = [
    "GET /rpc",
    "POST /rpc/rooms_list",
    "GET /openapi.json",
    "GET /events?room=x",
    "GET /attachments/x",
    "POST /mcp",
    "GET /v1/models",
    "POST /v1/chat/completions",
  ];
  for (const route of closed) {
    const [method, path] = route.split(" ");
    for (const headers of [{}, { authorization: "Bearer wrong" }, { authorization: "Bearer " }, { cookie: "a=b" }]) {
      expect((await send(server.url + path, { method, headers })).status, route).toBe(401);
    }
  }
  for (const path of ["/", "/healthz", "/readyz"]) expect((await send(server.url + path)).status, path).toBe(200);
});

test("a foreign Host or Origin is refused, except on the health routes", { tags: ["I1"] }, async () => {
  const server = await startWardroom({ publicUrl: "https://ward.example.org" });
  const { token } = await server.person("ada");
  const status = async (headers, path = "/rpc") =>
    (await send(server.url + path, { headers: { authorization: `Bearer ${token}`, ...headers } })).status;
  expect(await status({ host: "ward.example.org", origin: "https://ward.example.org" })).toBe(200);
  expect(await status({ host: "localhost:1", origin: "http://localhost:1" })).toBe(200);
  for (const host of ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example"])
    expect(await status({ host })).toBe(403);
  for (const origin of ["https://evil.example", "http://127.0.0.1:1", "null"])
    expect(await status({ origin })).toBe(403);
  expect(await status({ host: "ward.example.org", origin: "http://ward.example.org" })).toBe(403);
  expect(await status({ host: "evil.example" }, "/")).toBe(403);
  expect(await status({ host: "evil.example" }, "/readyz")).toBe(200);
});

test("listening beyond loopback prints a warning", { tags: ["I1"] }, async () => {
  expect((await startWardroom()).log).toBe("");
  expect((await startWardroom({ listen: "0.0.0.0:0" })).log).toContain("other machines can reach");
});

const hasIpv6 = Object.values(networkInterfaces()).some((list) => list.some(({ address }) => address === "::1"));

test.runIf(hasIpv6)("localhost answers at both loopback addresses, and closes both", async () => {
  const server = await startWardroom({ listen: "localhost:0" });
  const { port } = new URL(server.url);
  for (const host of ["127.0.0.1", "[::1]"]) expect((await send(`http://${host}:${port}/readyz`)).status).toBe(200);
  const idle = connect(port, "::1");
  await once(idle, "connect");
  await Promise.all([once(idle.resume(), "close"), server.restart()]);
});

test("a login link works once, and its cookie works only as signed and only from our own pages", {
  tags: ["I1", "I3"],
}, async () => {
  const server = await startWardroom();
  const { link } = await server.person("ada");
  const first = await send(link, press);
  expect(first.headers["set-cookie"]).toMatch(/HttpOnly.*SameSite=Strict/);
  const again = await send(link, press);
  expect(again.headers).toMatchObject({ location: "/?login=expired" });
  expect(again.headers["set-cookie"]).toBeUndefined();

  const cookie = first.headers["set-cookie"].split(";")[0];
  const me = (headers) => send(`${server.url}/rpc/users_me`, { method: "POST", headers });
  expect(JSON.parse((await me({ cookie })).text).name).toBe("ada");
  expect((await me({ cookie: `${cookie.slice(0, -4)}AAAA` })).status).toBe(401);
  expect((await me({ cookie, "sec-fetch-site": "same-site" })).status).toBe(401);
  expect((await me({ cookie, origin: "https://evil.example" })).status).toBe(403);
  expect((await me({ authorization: `Bearer ${cookie.split(/[=.]/)[1]}` })).status).toBe(401);

  await send(`${server.url}/logout`, { method: "POST", headers: { cookie } });
  expect((await me({ cookie })).status).toBe(401);
});

test("a link survives a chat program's preview, is no bearer token, and expires after a day", async () => {
  const server = await startWardroom();
  const [ada, bob] = [await server.person("ada"), await server.person("bob")];
  expect((await send(ada.link)).headers["set-cookie"]).toBeUndefined();
  expect((await server.as(ada.link.split("/").at(-1)).attempt("users_me")).status).toBe(401);
  const form = { method: "POST", headers: { "content-type": "application/x-www-form-urlencoded" }, body: "" };
  const attempts = await Promise.all([send(ada.link, form), send(ada.link, form)]);
  expect(attempts.filter(({ headers }) => headers["set-cookie"])).toHaveLength(1);

  server.clock.advance(24 * 3600_000 - 60_000);
  expect((await send(bob.link)).text).toContain("Sign in as bob");
  server.clock.advance(60_000);
  expect((await send(bob.link, press)).headers.location).toBe("/?login=expired");
});

test("a session lasts signIn.sessionDays, whatever the browser keeps", { tags: ["I3"] }, async () => {
  const server = await startWardroom({ signIn: { sessionDays: 2 } });
  const headers = { cookie: await signIn((await server.person("ada")).link) };
  server.clock.advance(48 * 3600_000 - 60_000);
  expect((await send(`${server.url}/rpc`, { headers })).status).toBe(200);
  server.clock.advance(60_000);
  expect((await send(`${server.url}/rpc`, { headers })).status).toBe(401);
});

test("opening a login link only says whose it is, and no other site can press its button", {
  tags: ["I1"],
}, async () => {
  const server = await startWardroom();
  const [ada, eve] = [await server.person("ada"), await server.person("eve")];
  const headers = { cookie: await signIn(ada.link), "sec-fetch-mode": "navigate", "sec-fetch-site": "none" };
  const opened = await send(eve.link, { headers });
  expect(opened.text).toMatch(/You are signed in as ada. This link is for eve.*<button>Sign in as eve/);
  expect(opened.headers["set-cookie"]).toBeUndefined();
  expect((await send(eve.link, { ...press, headers: { origin: "https://evil.example" } })).status).toBe(403);
  expect(await signIn(eve.link)).toMatch(/^wardroom_/);
  expect((await send(eve.link)).headers.location).toBe("/?login=expired");
});

test("a login link signs in at once only at an address on this machine, and when a person opened it", {
  tags: ["I1"],
}, async () => {
  const byHand = { "sec-fetch-mode": "navigate", "sec-fetch-site": "none" };
  const [local, shared] = [await startWardroom(), await startWardroom({ publicUrl: "https://ward.example.org" })];
  const signsIn = async (server, link, headers) =>
    "set-cookie" in (await send(server.url + new URL(link).pathname, { headers })).headers;
  expect(await signsIn(shared, (await shared.person("ada")).link, byHand)).toBe(false);
  const { link } = await local.person("ada");
  for (const headers of [{}, { ...byHand, "sec-fetch-site": "cross-site" }, { ...byHand, "sec-purpose": "prefetch" }])
    expect(await signsIn(local, link, headers)).toBe(false);
  expect(await signsIn(local, link, byHand)).toBe(true);
});

test("under https, only a cookie that no other subdomain can have set is a session", { tags: ["I1"] }, async () => {
  const server = await startWardroom({ publicUrl: "https://ward.example.org" });
  const { headers } = await send(server.url + new URL((await server.person("ada")).link).pathname, press);
  expect(headers["set-cookie"]).toMatch(/^__Host-[^;]+; Max-Age=\d+; Path=\/; HttpOnly; Secure/);
  const [cookie] = headers["set-cookie"].split(";");
  const status = async (cookie) => (await send(`${server.url}/rpc`, { headers: { cookie } })).status;
  expect([await status(cookie), await status(cookie.replace("__Host-", ""))]).toEqual([200, 401]);
});

test("under an ask rule a person's own click runs, and their token's call waits", { tags: ["G3"] }, async () => {
  const server = await startWardroom({ people: { ask: ["rooms_create"] } });
  const ada = await server.person("ada");
  const click = { method: "POST", headers: { cookie: await signIn(ada.link) }, body: '{"name":"plans"}' };
  expect((await send(`${server.url}/rpc/rooms_create`, click)).status).toBe(200);
  expect((await ada.attempt("rooms_create", { name: "other" })).status).toBe(202);
});

const malformed = [
  ["malformed JSON", '{"room": "plans", oops', 400, /not valid JSON/],
  ["a list", "[]", 400, /must be a JSON object/],
  ["null", "null", 400, /must be a JSON object/],
  [
    "an unknown field",
    '{"room":"plans","text":"hi","thraed":1}',
    400,
    /thraed is not a known key. Did you mean "thread"/,
  ],
  ["a missing field", '{"room":"plans"}', 400, /text is required/],
  ["U+0000", '{"room":"plans","text":"a\\u0000b"}', 400, /U\+0000/],
  ["U+0000 in a name", '{"room":"a\\u0000b","text":"hi"}', 404, /no room/],
  ["65 levels", `{"x":${"[".repeat(65)}${"]".repeat(65)}}`, 400, /more than 64 levels/],
  ["64 levels", `{"x":${"[".repeat(64)}${"]".repeat(64)}}`, 400, /x is not a known key/],
  ["100,000 levels", `{"x":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, 400, /more than 64 levels/],
  ["a message one byte over 256 kB", JSON.stringify({ room: "plans", text: `${"é".repeat(131_072)}!` }), 413, /256 kB/],
];

test("a malformed input is refused with its cause, and nothing is stored", async () => {
  const server = await startWardroom();
  await server.operator.call("rooms_create", { name: "plans" });
  for (const [what, body, status, message] of malformed) {
    const response = await server.operator.request("/rpc/rooms_say", { method: "POST", body });
    const { error } = await response.json();
    expect([response.status, error.message], what).toEqual([status, expect.stringMatching(message)]);
  }
  expect(await server.operator.read("plans")).toEqual([]);
});

/** What the server answers to these bytes, before it has been sent any more. */
async function answerTo(server, bytes) {
  const socket = connect(new URL(server.url).port, "127.0.0.1");
  socket.write(bytes);
  const [answer] = await once(socket, "data");
  socket.destroy();
  return [Number(`${answer}`.split(" ")[1]), JSON.parse(`${answer}`.split("\r\n\r\n")[1]).error];
}

const head = (path, more) => `POST ${path} HTTP/1.1\r\nhost: localhost\r\n${more}\r\n\r\n`;

test("a request of 16 MiB is read, and a longer one is refused unread", async () => {
  const server = await startWardroom();
  const body = "{}".padEnd(16 * 2 ** 20);
  expect((await server.operator.request("/rpc/rooms_list", { method: "POST", body })).status).toBe(200);
  const headers = `authorization: Bearer ${server.operator.token}\r\ncontent-length: ${body.length + 1}`;
  expect(await answerTo(server, head("/rpc/rooms_list", headers))).toEqual([
    413,
    { code: "TOO_LARGE", message: "The request is over the limit of 16 MiB." },
  ]);
});

test("a stranger's body is not waited for, and what is not HTTP gets an error of the usual shape", async () => {
  const server = await startWardroom();
  const large = "content-type: application/json\r\ncontent-length: 1000000";
  for (const [bytes, status, code] of [
    [head("/rpc/rooms_list", large), 401, "UNAUTHENTICATED"],
    [head("/nowhere", large), 404, "NOT_FOUND"],
    [head("/rpc/rooms_list", `cookie: ${"x".repeat(17_000)}`), 431, "TOO_LARGE"],
    [head("/rpc/rooms_list", "content-length: -1"), 400, "INVALID_INPUT"],
  ])
    expect(await answerTo(server, bytes)).toMatchObject([status, { code }]);
});
