import { expect, test } from "vitest";
import { DAY } from "../../src/kernel/clock.ts";
import { safe, succeeds } from "../backup/drill.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

test("a restore keeps notes and follow-ups, but revives none that was removed and repeats none that fell due", {
  tags: ["O2"],
}, async () => {
  const settings = { agents: { bot: {} } };
  const server = await startWardroom(settings);
  const [ada, ben] = [await server.person("ada"), await server.person("ben")];
  await ada.call("rooms_create", { name: "plans" });
  const note = async (text) => (await ada.call("memory_add", { agent: "bot", text })).id;
  const [deleted, edited, shared] = [await note("Deleted."), await note("Edited."), await note("Kept.")];
  await ada.call("memory_edit", { id: shared, shareable: true });
  await ben.call("memory_add", { agent: "bot", text: "Ben's." });
  const schedule = async (text, when = { at: new Date(Date.now() + DAY).toISOString() }) =>
    (await ada.call("triggers_add", { room: "plans", text, ...when })).id;
  const cancelled = await schedule("Cancelled.");
  await Promise.all([schedule("Kept."), schedule("Fell due."), schedule("Repeats.", { cron: "@yearly" })]);
  await server.stop();
  await server.sql(`update follow_ups set "nextAt" = 1 where text in ('Fell due.', 'Repeats.')`);
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));

  await server.start();
  await ada.call("memory_forget", { id: deleted });
  await ada.call("memory_edit", { id: edited, text: "New." });
  await ada.call("memory_edit", { id: shared, shareable: false });
  await ada.call("triggers_cancel", { id: cancelled });
  await server.operator.call("users_disable", { name: "ben" });
  await server.stop();

  const copy = await startWardroom(settings, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  const followUps = await copy.sql(`select text from follow_ups where "nextAt" > ${Date.now()} order by text`);
  expect(followUps).toEqual([{ text: "Kept." }, { text: "Repeats." }]);
  expect(await copy.sql("select id from follow_ups")).toHaveLength(2);
  await copy.start();
  await eventually(async () => expect(await copy.sql("select text from notes")).toEqual([{ text: "Kept." }]));
  await copy.operator.call("users_readmit");
  const [kept] = (await (await copy.token("ada")).call("memory_list")).notes;
  expect([kept.id, kept.shareable]).toEqual([shared, undefined]);
});
