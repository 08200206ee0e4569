import { expect, test } from "vitest";
import { safe, succeeds } from "../backup/drill.ts";
import { startWardroom } from "../fixtures/wardroom.ts";
import { ask, startCrew } from "./stage.ts";

test("after a restore, an open child is as uncertain as its parent, and keeps no steps", { tags: ["O2"] }, async () => {
  const plays = { go: [[ask("builder", "send")]], send: [[["files_send", {}]]] };
  const { server, settings, ada } = await startCrew(plays);
  await ada.ask("plans", "@lead go");
  await ada.approvals();
  await server.stop();
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));

  const copy = await startWardroom(settings, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  expect(await copy.sql('select agent, state, "keptUntil" from jobs order by seq')).toEqual(
    ["lead", "builder"].map((agent) => ({ agent, state: "ambiguous", keptUntil: null })),
  );
});
