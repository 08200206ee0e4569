import { expect, test } from "vitest";
import { DAY, MINUTE } from "../../src/kernel/clock.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startTeam } from "./team.ts";

const refuse = (_, response) => void response.writeHead(400).end('{"error":{"message":"marmalade at 10.1.2.3"}}');

/** The tables in which some row holds this word. */
async function tablesWith(server, word) {
  const tables = await server.sql(
    server.database
      ? "select table_name as name from information_schema.tables where table_schema = current_schema()"
      : "select name from sqlite_master where type = 'table'",
  );
  const found = [];
  // The search index mirrors the events, some time after them.
  for (const { name } of tables.filter(({ name }) => !name.startsWith("event_words")))
    if (JSON.stringify(await server.sql(`select * from "${name}"`)).includes(word)) found.push(name);
  return found.sort();
}

test("however a job ends, its content can be read only in the room and in its approvals", {
  tags: ["J6"],
}, async () => {
  const look = [
    ["files_look", { text: "marmalade" }],
    ["marmalade", {}],
    ["rooms_read", { marmalade: 1 }],
  ];
  const plays = {
    done: [look, [["files_send", { text: "marmalade" }]], "It is marmalade."],
    failed: [look, refuse],
    cancelled: [look, [["files_send", {}]]],
    ambiguous: [look, [["files_wait", { text: "marmalade" }]]],
  };
  const { server, ada, ben, held, notices } = await startTeam({ plays, limits: { runSeconds: 60 } });
  const [done, cancelled] = [
    await ada.ask("plans", "@scribe marmalade done"),
    await ben.ask("plans", "@scribe cancelled"),
  ];
  const [failed, ambiguous] = [await ada.ask("plans", "@clerk failed"), await ben.ask("plans", "@clerk ambiguous")];
  await Promise.all([
    ada.jobIn(done, "waiting"),
    ben.jobIn(cancelled, "waiting"),
    ada.jobIn(failed, "failed"),
    held.reached("wait"),
  ]);
  expect(await tablesWith(server, "marmalade")).toEqual(["approvals", "events"]);

  await ada.call("approvals_decide", { id: (await ada.approvals())[0].id, decision: "approve" });
  await Promise.all([ada.reply(done), ben.call("jobs_cancel", { id: cancelled })]);
  server.clock.advance(MINUTE);
  await ben.jobIn(ambiguous, "ambiguous");
  expect(await tablesWith(server, "marmalade")).toEqual(["approvals", "events"]);
  expect(JSON.stringify(await ada.call("jobs_receipt", { id: done }))).not.toContain("marmalade");
  expect((await notices(failed)).join()).toMatch(/^clerk could not finish/);
  expect((await notices(failed)).join()).not.toMatch(/marmalade|10\.1\.2\.3|127\.0\.0\.1/);
});

test("a tombstone lasts for its retention, and a failed job's until it is also cleared", { tags: ["J6"] }, async () => {
  const { server, ada } = await startTeam({ plays: { broken: [refuse] }, limits: { finishedJobDays: 2 } });
  const [done, kept, cleared] = [
    await ada.ask("plans", "@scribe fine"),
    await ada.ask("plans", "@scribe broken"),
    await ada.ask("plans", "@scribe broken"),
  ];
  await ada.jobIn(cleared, "failed");
  expect((await ada.attempt("jobs_clear", { id: cleared })).status).toBe(404);
  expect((await server.operator.attempt("jobs_clear", { id: done })).status).toBe(409);
  await server.operator.call("jobs_clear", { id: cleared });
  const stored = async (table, column) =>
    (await server.sql(`select distinct ${column} as id from ${table}`)).map(({ id }) => id).sort();

  // Each start sweeps, and each stop stores what is pending.
  server.clock.advance(1.9 * DAY);
  await server.restart();
  await server.restart();
  expect(await stored("jobs", "id")).toEqual([done, kept, cleared].sort());
  server.clock.advance(0.2 * DAY);
  await eventually(async () => expect(await stored("jobs", "id")).toEqual([kept]));
  expect(await stored("steps", "job")).toEqual([kept]);
  expect((await ada.read("plans")).find(({ kind }) => kind === "reply").text).toBe("About fine.");
});

test("`wardroom jobs` lists and clears, and retries an ambiguous job only once that is confirmed", {
  tags: ["J4"],
}, async () => {
  const { server, ada, ben, held, tools } = await startTeam({ limits: { runSeconds: 60 } });
  await ada.reply(await ada.ask("plans", "@scribe fine"));
  const id = await ada.ask("plans", "@scribe wait");
  await held.reached("wait");
  expect((await ada.attempt("jobs_retry", { id, confirm: true })).body.error.message).toContain("still running");
  server.clock.advance(MINUTE);
  const { status } = await ada.jobIn(id, "ambiguous");
  expect(status).toMatch(
    /^scribe stopped with an outcome that is unknown\..* files_wait had been sent.* before you retry the job/,
  );
  held.release("wait");

  const [list, refused] = await Promise.all([server.cli("jobs"), server.cli("jobs", "retry", id)]);
  expect(list.stdout.trim().split("\n").slice(1)).toEqual([
    expect.stringMatching(`^${id} +ambiguous +scribe +ada +plans +scribe stopped`),
  ]);
  expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("add --yes") });
  expect((await ada.attempt("jobs_retry", { id })).status).toBe(409);
  expect((await ben.attempt("jobs_retry", { id, confirm: true })).status).toBe(403);
  expect(tools.calls).toHaveLength(1);

  const [retried, cleared] = await Promise.all([
    server.cli("jobs", "retry", id, "--yes"),
    server.cli("jobs", "clear", id),
  ]);
  const again = await ada.jobIn(/^Started (\w+)\./.exec(retried.stdout)[1], "done");
  expect(again).toMatchObject({ asker: "ada", status: "Done.", event: (await ada.call("jobs_get", { id })).event });
  expect(tools.calls).toHaveLength(2);
  expect(cleared.stdout).toBe(`${id} is cleared.\n`);
  expect((await server.operator.call("jobs_list")).jobs).toEqual([]);
});

test("a failed child job can be retried and cleared, and both tries stay in its tree's receipt", async () => {
  const plays = { first: ["@clerk flaky"], flaky: [refuse] };
  const { server, ada } = await startTeam({ plays });
  const root = await ada.ask("plans", "@scribe first");
  const { id } = await ada.jobIn((await ada.reply(root)).jobs[0].id, "failed");
  plays.flaky = ["Better."];
  expect((await ada.reply((await ada.call("jobs_retry", { id })).id)).text).toBe("Better.");
  await server.operator.call("jobs_clear", { id });
  expect((await ada.call("jobs_receipt", { id: root })).children).toMatchObject([
    { state: "failed" },
    { state: "done" },
  ]);
});

test("a room's watchers see each change of a job's status as it happens", async () => {
  const { ada, ben } = await startTeam();
  const stream = await ben.subscribe({ room: "plans", live: "1" });
  const id = await ada.ask("plans", "@scribe send");
  await ada.jobIn(id, "waiting");
  expect((await ben.call("jobs_list", { room: "plans" })).jobs).toMatchObject([{ id, waitingFor: "approval" }]);
  await ada.call("approvals_decide", { id: (await ada.approvals())[0].id, decision: "approve" });
  const shown = () => [...new Set(stream.flashes.filter((flash) => flash.id === id).map(({ status }) => status))];
  await eventually(() =>
    expect(shown()).toEqual([
      "Queued for a free worker.",
      "Working.",
      "Working: waiting for the model main.",
      "Waiting for ada to approve.",
      "Working: files_send.",
      "Done.",
    ]),
  );
});
