import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import { button, counted, inspect, openPage, PHONE } from "../fixtures/browser.ts";
import { freePort } from "../fixtures/ports.js";
import { serve } from "../fixtures/provider.ts";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { startWardroom } from "../fixtures/wardroom.ts";
import { oauthHost } from "../identity/mcp-client.ts";
import { startWithProvider } from "../identity/provider.ts";

const heading = (page, name) => page.getByRole("heading", { name }).waitFor();
const section = (page, name) => page.getByRole("region", { name });
const confirm = (page, name) => button(page.getByRole("dialog"), name).click();

async function inspectWidths(page, name) {
  const desktop = page.viewportSize();
  await page.setViewportSize(PHONE.viewport);
  await inspect(page, `${name}-phone`);
  await page.setViewportSize(desktop);
  await inspect(page, name);
}

async function signOn(page, account) {
  await page.getByRole("link", { name: "Continue with Example ID" }).click();
  await page.getByLabel("Account").fill(account);
  await button(page, "Continue").click();
}

test("a person signs on at a provider on another site, is told of a clash, and once bound lands where they were going", {
  tags: ["I4"],
}, async () => {
  const accounts = { s1: { preferred_username: "ada", groups: ["Engineering", "Staff"] } };
  const oidc = { name: "Example ID", groups: { eng: ["Engineering"] }, admins: ["Staff"] };
  const { server } = await startWithProvider(accounts, oidc);
  await server.person("ada");
  const page = await openPage(`${server.url}/#/account`);
  await heading(page, "Sign in to Wardroom");
  await inspectWidths(page, "sign-in-provider");
  await signOn(page, "s1");
  await page.getByRole("alert").getByText('The name "ada" is taken').waitFor();
  await inspectWidths(page, "sign-in-clash");

  expect((await server.cli("user", "bind", "ada", "s1")).code).toBe(0);
  await page.getByRole("link", { name: "Continue with Example ID" }).click();
  await page.getByText("Admin · in eng").waitFor();
  await page.getByText("This account signs in through the identity provider.").waitFor();
  const cookies = await page.context().cookies(`${server.url}/sign-in`);
  expect(cookies).toMatchObject([{ sameSite: "Strict", httpOnly: true }]);
  await button(page.getByRole("main"), "Sign out").click();
  await heading(page, "Sign in to Wardroom");
});

test("a person adds a passkey, signs in with it, and cannot once it is removed", { tags: ["I1"] }, async () => {
  const port = await freePort();
  const server = await startWardroom({ listen: `127.0.0.1:${port}`, publicUrl: `http://localhost:${port}` });
  const page = await openPage((await server.person("ada")).link);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const device = { protocol: "ctap2", transport: "internal", hasResidentKey: true };
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: { ...device, hasUserVerification: true, isUserVerified: true },
  });
  const openAccount = () => page.getByRole("link", { name: "Account" }).click();
  const signOut = () => button(page.getByRole("main"), "Sign out").click();
  async function add(name) {
    await button(page.getByRole("main"), "Add a passkey").click();
    await page.getByLabel("Name").fill(name);
    await confirm(page, "Continue");
  }

  await openAccount();
  await add("Work laptop");
  await section(page, "Passkeys").getByText("never used").waitFor();
  await add("Again");
  await page.getByRole("alert").getByText("already has a passkey").waitFor();
  await inspect(page, "passkey-again");
  await confirm(page, "Close");
  await signOut();
  await heading(page, "Sign in to Wardroom");
  await inspectWidths(page, "sign-in-passkey");
  await button(page, "Sign in with a passkey").click();
  await openAccount();
  await section(page, "Passkeys").getByText("last used").waitFor();
  await inspectWidths(page, "account");

  await button(page, "Remove Work laptop").click();
  await confirm(page, "Remove");
  await page.getByText("you will not need another login link").waitFor();
  await signOut();
  await confirm(page, "Sign out anyway");
  await button(page, "Sign in with a passkey").click();
  await page.getByRole("alert").getByText("does not work here").waitFor();
});

test("a person makes a token, sees it once and revokes it, and ends another session", { tags: ["I3"] }, async () => {
  const server = await startWardroom();
  const other = await server.operator.call("users_add", { name: "ada" });
  await fetch(other.link, { method: "POST", redirect: "manual" });
  const { link } = await server.operator.call("users_link", { name: "ada" });
  const page = await openPage(`${link}#/account`, PHONE);
  await button(page, "New token").click();
  await inspect(page, "token-new-phone");
  await confirm(page, "Create token");
  const holder = server.as(await page.getByRole("dialog").locator("pre").innerText());
  await inspect(page, "token-shown-phone");
  expect([(await holder.call("users_me")).name, (await holder.attempt("tokens_list")).status]).toEqual(["ada", 404]);
  await confirm(page, "Close");
  expect(await page.content()).not.toContain(holder.token);

  await button(page, "Revoke Model token").click();
  await confirm(page, "Revoke");
  await page.getByText("You have no tokens.").waitFor();
  expect((await holder.attempt("users_me")).status).toBe(401);
  await button(page, "Revoke Browser session").click();
  await confirm(page, "Revoke");
  await counted(section(page, "Sessions").getByRole("listitem"), 1);
  await section(page, "Sessions").getByText("This browser").waitFor();
});

test("an MCP client sends a person through sign-on to consent, works as them, and is disconnected", {
  tags: ["I1", "I3"],
}, async () => {
  const crm = await startToolServer({ lookup: { annotations: READ, run: () => "Found." }, send: {} });
  const settings = { tools: { crm: { url: crm.url } }, people: { allow: ["crm_lookup"], ask: ["crm_send"] } };
  const { server } = await startWithProvider({ s1: { preferred_username: "ada" } }, { name: "Example ID" }, settings);
  const app = await serve((_, response) => response.end("Back in the app"));
  const authProvider = oauthHost(`${app}/callback`, "<b>Editor</b>");
  const transport = () => new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { authProvider });
  const [first, client] = [transport(), new Client({ name: "test", version: "1" })];
  await expect(new Client({ name: "test", version: "1" }).connect(first)).rejects.toThrow();
  const asked = authProvider.kept.asked.href;

  const page = await openPage(asked);
  async function answer(choice) {
    await button(page, choice).click();
    await page.waitForURL(`${app}/callback?*`);
    return new URL(page.url()).searchParams;
  }
  await signOn(page, "s1");
  await heading(page, "Let “<b>Editor</b>” act as ada?");
  await page.getByText("use your tools from crm").waitFor();
  await button(page, "Allow").click({ trial: true });
  await inspectWidths(page, "consent");
  await page.getByText("capabilities that it would have").click();
  await page.getByText("crm_send · asks first").waitFor();
  await inspectWidths(page, "consent-open");
  expect((await answer("Refuse")).get("error")).toBe("access_denied");

  await page.goto(asked.replace("callback", "elsewhere"));
  await page.getByRole("alert").getByText("not registered").waitFor();
  await inspect(page, "consent-faulty");
  await page.goto(asked);
  await first.finishAuth(await answer("Allow"));
  await client.connect(transport());
  onTestFinished(() => client.close());
  const lookUp = () => client.callTool({ name: "crm_lookup", arguments: {} });
  expect((await lookUp()).content).toEqual([{ type: "text", text: "Found." }]);

  await page.goto(`${server.url}/#/account`);
  await button(page, "Disconnect <b>Editor</b>").click();
  await confirm(page, "Disconnect");
  await page.getByText("To connect one").waitFor();
  await expect(lookUp()).rejects.toThrow();
});
