import { expect, test } from "vitest";
import { patiently, startWardroom } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";
import { shareOf } from "./share.ts";

const TOMORROW = () => new Date(Date.now() + 86_400_000).toISOString();
const POSTED = `select 1 from events where detail like '%"trigger"%'`;
const waitFor = (check) => patiently(check, 60_000);
const agents = { scribe: { model: "main", allow: ["memory_*", "triggers_*"] } };

/** The kill comes just before, or just after, the first commit in which the query finds a row. */
const boundaries = [
  ["before the note is stored", "before", "select 1 from notes"],
  ["after the follow-up is stored", "after", "select 1 from follow_ups"],
  ["before the follow-up is posted", "before", POSTED],
  ["after the follow-up is posted", "after", POSTED],
];

for (const store of ["sqlite", "postgres"])
  for (const [name, side, when] of shareOf(store, boundaries))
    test(`on ${store}, killed ${name}, each happens once`, { tags: ["J4", "J5", "N2"] }, async () => {
      const plays = {
        go: [[["memory_save", { text: "A note." }]], [["triggers_add", { text: "due", at: TOMORROW() }]]],
      };
      const preload = new URL(`./kill-at-commit.js?${new URLSearchParams({ side, when })}`, import.meta.url);
      const options = { spawned: true, store, nodeArgs: ["--no-opt", "--import", preload.href] };
      const { server, ada } = await startTeam({ plays, agents, limits: { leaseSeconds: 1 } }, options);
      async function restart() {
        await server.exited;
        expect((await server.sql(when)).length > 0, "the commit is stored").toBe(side === "after");
        await server.start(["--no-opt"]);
      }
      async function play() {
        const { jobs } = await waitFor(() => ada.call("rooms_say", { room: "plans", text: "@scribe go", key: "go" }));
        await waitFor(() => ada.reply(jobs[0].id));
        expect(await server.sql("select text from follow_ups")).toEqual([{ text: "due" }]);
        await server.sql(`update follow_ups set "nextAt" = 1`);
        // A change of access makes the server look at its follow-ups. It may be killed before it answers.
        await ada.attempt("rooms_create", { name: "other" }).catch(() => {});
        await waitFor(async () => expect((await ada.read("plans")).at(-1).text).toBe("About due."));
      }
      await Promise.all([restart(), play()]);
      expect(await server.kill("SIGTERM")).toEqual([0, null]);
      const counts = ["select 1 from notes", POSTED, "select 1 from follow_ups", "select 1 from jobs"].map((sql) =>
        server.sql(sql),
      );
      expect((await Promise.all(counts)).map(({ length }) => length)).toEqual([1, 1, 0, 2]);
    });

test("two replicas post each follow-up once", { tags: ["N2"] }, async () => {
  const team = await startTeam({ agents, secret: "one secret for both of these replicas" }, { store: "postgres" });
  const { server, settings, ada } = team;
  const second = await startWardroom({ ...settings, database: server.database }, { store: "sqlite" });
  const texts = Array.from({ length: 20 }, (_, n) => `Number ${n}.`);
  for (const [n, text] of texts.entries())
    await ada.call("triggers_add", { room: "plans", text, ...(n % 2 ? { at: TOMORROW() } : { cron: "@daily" }) });
  for (const { clock } of [server, second]) clock.advance(86_400_000);
  await waitFor(async () => expect(await server.sql(`select 1 from follow_ups where "ranAt" is null`)).toEqual([]));
  await Promise.all([server.stop(), second.stop()]);
  const events = await server.sql("select text from events where type = 'message' or text like '%not sent%'");
  expect(events.map(({ text }) => text).sort()).toEqual(texts.sort());
});
