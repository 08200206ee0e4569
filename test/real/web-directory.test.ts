import { expect, test } from "vitest";
import { button, counted, holdCalls, inspect, inspectWide, openPage, PHONE, say } from "../fixtures/browser.ts";
import { startProvider } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

/** ada owns the closed room `ops`, which bob and the agent clerk are in. cy and dee are in no room. */
async function team() {
  const { model } = await startProvider(() => "Noted.");
  const agents = { clerk: { model: "main", description: "Takes minutes." } };
  const server = await startWardroom({ models: { main: model }, agents });
  const [ada, bob, cy] = [await server.person("ada"), await server.person("bob"), await server.person("cy")];
  await server.person("dee", { displayName: "Dée Dubois" });
  await ada.call("rooms_create", { name: "ops", members: ["bob", "clerk"] });
  return { server, ada, bob, cy };
}

const heading = (page, name) => page.getByRole("heading", { name, exact: true }).first().waitFor();
const dialog = (page, name) => page.getByRole("dialog", { name });
const inSidebar = (page, name) => page.getByRole("complementary").getByRole("link", { name });
const viewOf = async (who, name) => (await who.call("rooms_list")).rooms.find((room) => room.name === name);

async function tabTo(page, control) {
  await control.waitFor();
  for (let presses = 0; !(await control.evaluate((it) => it === document.activeElement)); presses++) {
    expect(presses, `Tab does not reach ${control}`).toBeLessThan(60);
    await page.keyboard.press("Tab");
  }
}

async function choose(page, control) {
  await tabTo(page, control);
  await page.keyboard.press("Space");
}

test("a colleague's open room is found and joined, and a closed one is nowhere", { tags: ["R1"] }, async () => {
  const { ada, cy } = await team();
  const topic = "Where we decide what to have for lunch, and who fetches it. ".repeat(3).trim();
  await ada.call("rooms_create", { name: "cafe", title: "Café", topic, open: true });
  for (const [name, title] of Object.entries({ v2: "v1.2", tokyo: "東京オフィス", long: "W".repeat(80), gone: "Gone" }))
    await ada.call("rooms_create", { name, title, open: true });
  await ada.call("rooms_say", { room: "cafe", text: "Soup today." });
  const page = await openPage(cy.link);
  await heading(page, "You are not in a room yet");
  await inspect(page, "no-room");
  await page.getByRole("link", { name: "Find a room" }).click();
  const listed = page.getByRole("list", { name: "Rooms" }).getByRole("listitem");
  await counted(listed, 5);
  await inspectWide(page, "directory");

  await ada.call("rooms_update", { room: "gone", open: false });
  await button(page, "Join Gone").click();
  await counted(listed, 4);
  await page.getByRole("alert").getByText("There is no open room").waitFor();
  await page.getByRole("searchbox").fill("ops");
  await page.getByText("No room matches that.").waitFor();
  await page.getByRole("searchbox").fill("cafe");
  const joining = await holdCalls(page, "rooms_join");
  await button(page, "Join Café").dblclick();
  await page.keyboard.press("Space");
  joining.release();
  await page.getByText("Soup today.").waitFor();
  expect(joining.sent).toEqual([{ room: "cafe" }]);
  await inspectWide(page, "topic");

  await page.keyboard.press("Control+k");
  await page.getByRole("combobox").fill("東京");
  await page.getByRole("option", { name: "東京オフィス Not joined" }).waitFor();
  await page.keyboard.press("Enter");
  await page.getByText("This room is open, and has 1 person.").waitFor();
  await inspectWide(page, "outside-room");
  await choose(page, button(page, "Join 東京オフィス"));
  await page.getByText("cy joined.").waitFor();
  await page.goto(new URL("#/rooms/ops", page.url()).href);
  await heading(page, "You are not in this room");
});

test("a room with any title is created once, renamed, archived and brought back, and new people join it", async () => {
  const { server, ada, bob } = await team();
  await server.operator.call("users_update", { name: "ada", admin: true });
  await bob.call("rooms_create", { name: "v1-2" });
  const page = await openPage(ada.link);
  const creating = await holdCalls(page, "rooms_create");
  await choose(page, button(page, "New room"));
  await page.getByLabel("Name").fill("#OPS");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("already exists").waitFor();
  await page.getByLabel("Name").fill("Cafée");
  await page.getByRole("radio", { name: "Open" }).check();
  await page.getByRole("checkbox", { name: "bob" }).check();
  await inspectWide(page, "new-room");
  await button(page, "Create room").dblclick();
  await page.keyboard.press("Enter");
  await creating.reached();
  creating.release();
  await heading(page, "Cafée");
  expect(creating.sent).toMatchObject([{ name: "cafee", title: "Cafée", open: true, members: ["bob"] }]);
  for (const title of ["v1.2", "東京"]) {
    await button(page, "New room").click();
    await page.getByLabel("Name").fill(title);
    await page.keyboard.press("Enter");
    await heading(page, title);
  }
  const names = (await ada.call("rooms_list")).rooms.map(({ name }) => name);
  expect(names.join()).toMatch(/^cafee,ops,room-\w+,v1-2-\w+$/);

  // While the dialog is open, someone else changes what it shows.
  const other = await openPage(bob.link, PHONE);
  await heading(other, "Cafée");
  await inSidebar(page, "Cafée").click();
  await choose(page, button(page, "Room settings"));
  await page.getByLabel("Name").fill("Café");
  await page.getByRole("checkbox", { name: "Add new people" }).check();
  await server.operator.call("rooms_update", { room: "cafee", topic: "Lunch" });
  await inspectWide(page, "room-settings");
  const saving = await holdCalls(page, "rooms_update");
  saving.release();
  await button(page, "Save").dblclick();
  await heading(other, "Café");
  expect(saving.sent).toEqual([{ room: "cafee", title: "Café", default: true }]);
  await other.locator(".bar").getByText("Lunch").waitFor();
  expect(await viewOf(await server.person("eve"), "cafee")).toMatchObject({ title: "Café", topic: "Lunch" });

  await other.getByRole("textbox").fill("Half a thought");
  await button(page, "Room settings").click();
  await choose(page, button(page, "Archive"));
  await choose(page, button(dialog(page, "Archive #Café?"), "Archive"));
  await counted(page.getByRole("dialog"), 0);
  await counted(inSidebar(page, "Café"), 0);
  await other.getByText("This room is archived. ada or an admin can unarchive it.").waitFor();
  await counted(other.getByRole("textbox"), 0);
  await inspect(other, "archived-phone");
  await inSidebar(page, "Browse rooms").click();
  await page.getByRole("link", { name: "Archived" }).click();
  await page.getByRole("link", { name: "Café" }).click();
  await inspect(page, "archived");
  await button(page, "Unarchive").dblclick();
  await inSidebar(page, "Café").waitFor();
  expect(await other.getByRole("textbox").inputValue()).toBe("Half a thought");
  expect(saving.sent.slice(1).map(({ archived }) => archived)).toEqual([true, false]);
});

test("Add admits one person, an owner who leaves names the next, and the last person is warned", async () => {
  const { ada, bob, cy } = await team();
  const page = await openPage(ada.link);
  const adding = await holdCalls(page, "rooms_invite");
  await choose(page, button(page, "Members: 3"));
  await button(page, "Add dee").waitFor();
  const [place, next] = [await button(page, "Add cy").boundingBox(), await button(page, "Add dee").boundingBox()];
  await button(page, "Add cy").dblclick();
  await page.keyboard.press("Space");
  adding.release();
  await button(page, "Added cy").waitFor();
  await page.mouse.click(place.x + place.width / 2, place.y + place.height / 2);
  expect(await button(page, "Add dee").boundingBox()).toEqual(next);
  await inspectWide(page, "members");

  await button(page, "Leave").click();
  await page.getByLabel("New owner").selectOption("cy");
  await inspect(page, "leave-owner");
  await button(dialog(page, "Leave #ops?"), "Leave").dblclick();
  await heading(page, "You are not in a room yet");
  expect(adding.sent).toEqual([{ room: "ops", member: "cy" }]);
  expect(await viewOf(cy, "ops")).toMatchObject({ owner: "cy", members: ["bob", "clerk", "cy"] });

  const last = await openPage(bob.link, PHONE);
  await button(last, "Room settings").tap();
  await inspect(last, "settings-of-a-member");
  await button(last, "Leave").tap();
  await last.getByText("you will need a member to add you").waitFor();
  await cy.call("rooms_remove", { room: "ops", member: "cy" });
  await last.getByText("You are the last person here. Nobody will be able to read this room again").waitFor();
  await inspect(last, "leave-last");
  await button(last, "Cancel").tap();
  await button(last, "Archive").waitFor();
});

test("pins are shared and live, a muted room stands out only for a mention, and no mention meets silence", async () => {
  const { server, ada, bob } = await team();
  const { id } = await bob.call("rooms_say", { room: "ops", text: "The **runbook** is in the wiki." });
  const [page, other] = [await openPage(ada.link), await openPage(bob.link, PHONE)];
  await button(other, "Pinned messages").tap();
  await other.getByText("Nothing is pinned yet.").waitFor();
  await page.getByText("runbook").hover();
  await button(page, "Pin to this room").dblclick();
  await page.getByText("Pinned by ada").waitFor();
  await dialog(other, "Pinned in #ops").getByText("runbook").waitFor();
  await inspect(other, "pinned-phone");
  await choose(page, button(page, "Pinned messages"));
  await dialog(page, "Pinned in #ops").getByText("runbook").waitFor();
  await inspect(page, "pinned");
  await page.getByRole("link", { name: "Show in the room" }).click();
  await page.locator(`.target[data-event="${id}"]`).waitFor();
  await button(dialog(other, "Pinned in #ops"), "Unpin").tap();
  await counted(page.getByText("Pinned by ada"), 0);

  await page.getByRole("textbox").pressSequentially("＠cl");
  await page.getByRole("option", { name: "clerk" }).waitFor();
  await say(page, "＠clerk take this down");
  await page.getByText("Noted.").waitFor();
  await page.locator(".mention").getByText("＠clerk").waitFor();
  await say(page, "@cy can you look?");
  await page.getByText("cy is not in this room, so they will not see this.").waitFor();
  await inspectWide(page, "absent");
  await button(page, "Add cy").dblclick();
  await page.getByText("ada added cy.").waitFor();
  await page.getByText("cy was not in this room yet.").waitFor();
  await counted(page.getByText("will not see this"), 0);

  await button(page, "Room settings").click();
  await button(page, "Mute").dblclick();
  await button(page, "Unmute").waitFor();
  await page.keyboard.press("Escape");
  await button(page, "New direct message").click();
  await page.getByRole("combobox").fill("dee");
  await page.getByRole("option", { name: "Dée Dubois @dee" }).click();
  await heading(page, "Dée Dubois");
  await bob.call("rooms_say", { room: "ops", text: "Chatter" });
  await server.operator.call("users_disable", { name: "dee" });
  await say(page, "Are you there?");
  await page.getByText("dee's account is disabled, so they will not see this.").waitFor();
  await page.getByRole("link", { name: "ops muted", exact: true }).waitFor();
  await inspect(page, "muted");
  await bob.call("rooms_say", { room: "ops", text: "@ada this one matters" });
  await inSidebar(page, "ops muted 1 for you").waitFor();
  await eventually(async () => expect(await page.title()).toMatch(/^\(1\)/));
});
