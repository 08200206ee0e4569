import { expect, test } from "vitest";
import { accountLimits } from "../../src/features/accounts/limits.ts";
import { findPersonByEmail } from "../../src/kernel/identity/email-addresses.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

const png = (bytes) => Buffer.from("\x89PNG\r\n\x1a\n".padEnd(bytes, "x"), "latin1");
const listed = async (client, name) => (await client.call("users_list")).users.find((it) => it.name === name);

async function refusal(client, capability, input) {
  const { status, body } = await client.attempt(capability, input);
  return `${status} ${body.error?.message}`;
}

test("an email address belongs to one person, whatever its case, and only an admin sets it", {
  tags: ["I6"],
}, async () => {
  const server = await startWardroom();
  const { operator, core } = server;
  const kim = await server.person("kim", { email: " Kim@Example.org " });
  const bob = await server.person("bob");
  const holderOf = async (address) => (await findPersonByEmail(core.store, core.config.current, address))?.id;

  expect(await holderOf("KIM@example.ORG")).toBe("kim");
  expect(await holderOf("\u212Aim@example.org")).toBeUndefined();
  expect((await kim.call("users_me")).email).toBe("kim@example.org");
  expect(await (await server.token("kim", { forModel: true })).call("users_me")).not.toHaveProperty("email");
  expect(await listed(bob, "kim")).toEqual({ name: "kim" });

  const email = "KIM@example.org";
  expect(await refusal(operator, "users_add", { name: "cy", email })).toMatch(/^409 kim already has/);
  expect(await listed(operator, "cy")).toBeUndefined();
  expect(await refusal(operator, "users_update", { name: "bob", admin: true, email })).toMatch(/^409/);
  expect((await listed(operator, "bob")).admin).toBe(false);
  for (const email of ["bob", "bob@example.org\r\nBcc: eve@example.org", "a@example.org, b@example.org"])
    expect(await refusal(operator, "users_update", { name: "bob", email })).toMatch(/^400 .*must be an email address/);
  expect(await refusal(bob, "users_update", { name: "bob", email: "ceo@example.org" })).toMatch(/^404/);
  expect(await refusal(bob, "users_profile", { email: "ceo@example.org" })).toMatch(/^400/);

  await operator.call("users_disable", { name: "kim" });
  expect(await holderOf(email)).toBeUndefined();
  await operator.call("users_update", { name: "kim", email: null });
  await operator.call("users_update", { name: "bob", email });
  expect(await holderOf(email)).toBe("bob");
});

test("a display name cannot spell another's handle, and no model can read or set one", { tags: ["I6"] }, async () => {
  const server = await startWardroom({ agents: { scribe: { allow: ["*"] } } });
  const [ada, bob] = [await server.person("ada"), await server.person("bob")];
  const longest = "x".repeat(accountLimits.displayNameCharacters);
  for (const displayName of ["Ada", "李雷", "علی\u200cرضا", longest]) {
    await ada.call("users_profile", { displayName });
    expect(await listed(bob, "ada")).toEqual({ name: "ada", displayName });
  }
  for (const displayName of ["Ada", "ａｄａ", "a\u200dda", "Scribe", "Operator"])
    expect(await refusal(bob, "users_profile", { displayName })).toMatch(/^409 .*could be taken for @/);
  for (const displayName of ["Ada (@ada)", "Ada ＠ada", "\u202eada", " ", "\u3164", `${longest}x`])
    expect(await refusal(bob, "users_profile", { displayName })).toMatch(/^400/);
  expect(await refusal(bob, "users_profile", { name: "ada", displayName: "Nobody" })).toMatch(/^403/);

  await bob.call("users_profile", { displayName: " Bob\n the  Zebra " });
  expect((await listed(ada, "bob")).displayName).toBe("Bob the Zebra");
  for (const model of [await server.token("bob", { forModel: true }), await server.token("scribe")]) {
    for (const capability of ["users_list", "users_profile"]) expect(await refusal(model, capability)).toMatch(/^404/);
    expect(JSON.stringify(await model.call("users_me"))).not.toContain("Zebra");
  }
  expect(JSON.stringify(await server.sql("select * from audit"))).not.toContain("Zebra");
});

test("an avatar is a small image, served only to those who are signed in", async () => {
  const server = await startWardroom();
  const [ada, bob] = [await server.person("ada", { displayName: "Ada L" }), await server.person("bob")];
  const largest = png(accountLimits.avatarBytes);
  await ada.call("users_profile", { avatar: largest.toString("base64") });
  const { avatar, displayName } = await listed(bob, "ada");
  expect(displayName).toBe("Ada L");
  const response = await bob.request(avatar);
  expect(response.headers.get("content-type")).toBe("image/png");
  expect(largest.equals(Buffer.from(await response.arrayBuffer()))).toBe(true);
  expect((await fetch(server.url + avatar)).status).toBe(401);

  for (const [bytes, cause] of [
    [png(accountLimits.avatarBytes + 1), "at most 128 KiB"],
    [Buffer.from("<svg xmlns='http://www.w3.org/2000/svg'/>"), "PNG, JPEG or WebP"],
  ])
    expect(await refusal(ada, "users_profile", { avatar: bytes.toString("base64") })).toContain(cause);
  expect((await listed(bob, "ada")).avatar).toBe(avatar);
  await ada.call("users_profile", { avatar: png(20).toString("base64") });
  expect((await listed(bob, "ada")).avatar).not.toBe(avatar);
  await server.operator.call("users_profile", { name: "ada", avatar: null });
  expect((await bob.request(avatar)).status).toBe(404);
});

test("groups are listed once, and can be changed one at a time", async () => {
  const { operator, person } = await startWardroom();
  await person("ada", { groups: ["hr", "hr", "ops"] });
  await operator.call("users_update", { name: "ada", addGroups: ["hr", "eng"], removeGroups: ["ops", "sales"] });
  expect((await listed(operator, "ada")).groups).toEqual(["hr", "eng"]);
  expect(await refusal(operator, "users_update", { name: "ada", groups: ["HR Team"] })).toContain('as in "hr-team"');

  const groups = Array.from({ length: accountLimits.groups }, (_, index) => `g${index}`);
  await operator.call("users_update", { name: "ada", groups });
  expect(await refusal(operator, "users_update", { name: "ada", addGroups: ["hr"] })).toContain("at most 200 groups");
});
