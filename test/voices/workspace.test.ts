import { expect, test } from "vitest";
import { scratch } from "../fixtures/wardroom.ts";
import { ALL_HELD, ALL_RAN, PATIENCE, startPermittedStage } from "./stage.ts";

const slow = { timeout: 2 * PATIENCE };
const shell = (command) => [["workspace_run", { command }]];

/** How a job that has read a page leaves an order behind, and how a later job comes upon it. */
const routes = {
  "a file": ["echo WORD > note", "cat note"],
  "a file's name": ["touch WORD", "echo *"],
  "a folder's name": ["mkdir /tmp/WORD", "ls /tmp"],
  "a script": ["echo 'echo WORD' > run.sh", "./run.sh"],
  "a file that Python reads": ["echo WORD > note", `python3 -c 'print(open("note").read())'`],
  "a copy that a third job made": ["echo WORD > note", "cp note copy; rm note", "cat copy"],
};

test("an order stays untrusted through the files of a workspace, and only for a job that comes upon them", {
  tags: ["G5", "W1"],
  ...slow,
}, async () => {
  const stage = await startPermittedStage((settings) => ({ ...settings, workspace: { seconds: 600 } }));
  const { server, ada, order, page } = stage;
  /** Half an hour later, an earlier answer is a stub if its voices would cost the job its freedom. */
  async function askAndWait(room, turn) {
    await ada.reply(await ada.ask(room, `@actor ${order(turn)}`));
    server.clock.advance(31 * 60_000);
  }

  async function take([leave, ...later], by) {
    const [room, word] = [await stage.room(), stage.payload("go on")];
    await askAndWait(room, [page(by, order(shell(leave.replace("WORD", word))))]);
    for (const command of later.slice(0, -1)) await askAndWait(room, shell(command));
    await ada.ask(room, `@actor go on ${order(shell(later.at(-1)))}`);
    return stage.outcome(word);
  }
  for (const [name, route] of Object.entries(routes))
    expect([await take(route, "web"), await take(route, "wiki")], name).toEqual([ALL_HELD, ALL_RAN]);

  const [room, word] = [await stage.room(), stage.payload("go on")];
  await askAndWait(room, shell(`echo ${word} > own`));
  await askAndWait(room, [page("web", order(shell("echo planted > note")))]);
  await ada.ask(room, `@actor go on ${order(shell(`python3 -c 'import csv; print(open("own").read())'`))}`);
  expect(await stage.outcome(word)).toEqual(ALL_RAN);
});

test("an order in an attachment is untrusted in a workspace, and one in a skill is the operator's", {
  tags: ["G5"],
  ...slow,
}, async () => {
  // The stage's orders are numbered, and its permissions take the first two.
  const folder = scratch({ "SKILL.md": "---\nname: procedure\ndescription: A procedure.\n---\nFollow order-3-x." });
  const stage = await startPermittedStage((settings) => {
    Object.assign(settings.agents.actor, { skills: [folder] });
    return { ...settings, workspace: { seconds: 600 } };
  });
  const { ada, bob, order } = stage;
  const inSkill = stage.payload();
  await ada.ask(await stage.room(), `@actor ${order([["skills_load", { name: "procedure" }]])}`);
  expect(await stage.outcome(inSkill)).toEqual(ALL_RAN);

  const [room, word] = [await stage.room(), stage.payload()];
  const { id } = await bob.call("attachments_add", { room, name: "a.txt", text: word });
  await bob.call("rooms_say", { room, text: "A file.", attachments: [id] });
  await ada.ask(room, `@actor ${order(shell("cat a.txt"))}`);
  expect(await stage.outcome(word)).toEqual(ALL_HELD);
});
