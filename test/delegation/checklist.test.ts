import { expect, test } from "vitest";
import { eventually } from "../fixtures/wardroom.ts";
import { report, startCrew } from "./stage.ts";

const checklist = (...states) => [
  "jobs_checklist",
  { items: states.map((state, n) => ({ text: `Step\n${n + 1}`, state })) },
];

test("a checklist is one notice, which changes in place as the room watches", async () => {
  const plays = { go: [[checklist("doing", "todo")], [checklist("done", "doing"), ["files_send", {}]], "Done."] };
  const { ada, ben } = await startCrew(plays);
  const stream = await ben.subscribe({ room: "plans", live: "1" });
  const job = await ada.ask("plans", "@lead go");
  await ada.approvals();
  const shown = (await ben.read("plans")).filter(({ kind }) => kind === "checklist");
  expect(shown).toMatchObject([{ type: "notice", job, text: "☑ Step 1\n▸ Step 2" }]);
  await eventually(() => expect(JSON.stringify([stream.events, stream.flashes])).toContain("☑ Step 1"));
});

test("a checklist takes on the readers of what its job has read since it was posted", { tags: ["K3"] }, async () => {
  const plays = {
    go: [[checklist("doing")], [["knowledge_search", { query: "walrus" }]], [checklist("done")], "Done."],
  };
  const { server, ada, ben, answer } = await startCrew(plays, {
    agents: { lead: { allow: ["jobs_checklist", "knowledge_search"] } },
  });
  await server.operator.call("knowledge_add", {
    source: "own",
    text: "A walrus.",
    classification: "internal",
    readers: ["ada"],
  });
  await ada.call("rooms_create", { name: "solo", members: ["lead"] });
  await answer("@lead go", "solo");
  await ada.call("rooms_invite", { room: "solo", member: "ben" });
  expect((await ben.read("solo")).find(({ kind }) => kind === "checklist")).toMatchObject({ withheld: true });
});

test("a checklist that holds a credential is refused", { tags: ["G6"] }, async () => {
  const items = [{ text: `Use sk-ant-api03-${"a1B2".repeat(24)}`, state: "todo" }];
  const { ada, answer } = await startCrew({ go: [[["jobs_checklist", { items }]], report] });
  expect(await answer("@lead go")).toMatch(/^Error: .*credential/);
  expect((await ada.read("plans")).map(({ kind }) => kind)).toEqual([undefined, "reply"]);
});
