import { expect, test } from "vitest";
import { patiently } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";
import { shareOf } from "./share.ts";

const waitFor = (check) => patiently(check, 60_000);
const agents = { scribe: { model: "main", allow: ["files_look"], keepTranscripts: "7d" } };
const plays = { go: [[["files_look", { text: "zebra" }]], "Done."] };

/** A transcript's parts are the first request, its answer, the tool's call, the second request and its answer. */
const boundaries = [
  ["after the first request is stored", "after", 0],
  ["before the tool's result is stored", "before", 2],
  ["after the tool's result is stored", "after", 2],
];

for (const store of ["sqlite", "postgres"])
  for (const [name, side, part] of shareOf(store, boundaries))
    test(`on ${store}, killed ${name}, a transcript has each step once`, { tags: ["J4", "V1"] }, async () => {
      const when = `select 1 from copy_parts where n = ${part}`;
      const preload = new URL(`./kill-at-commit.js?${new URLSearchParams({ side, when })}`, import.meta.url);
      const options = { spawned: true, store, nodeArgs: ["--no-opt", "--import", preload.href] };
      const { server, ada, provider } = await startTeam({ plays, agents, limits: { leaseSeconds: 1 } }, options);
      async function restart() {
        await server.exited;
        expect((await server.sql(when)).length > 0, "the commit is stored").toBe(side === "after");
        await server.start(["--no-opt"]);
      }
      async function play() {
        const { jobs } = await waitFor(() => ada.call("rooms_say", { room: "plans", text: "@scribe go", key: "go" }));
        await waitFor(() => ada.reply(jobs[0].id));
        return ada.call("jobs_transcript", { id: jobs[0].id });
      }
      const [, { entries }] = await Promise.all([restart(), play()]);
      expect(entries.filter(({ ms }) => ms !== undefined)).toMatchObject([
        { said: { calls: [{ name: "files_look" }] } },
        { result: "Found zebra" },
        { said: { text: "Done." } },
      ]);
      const last = entries.reduce(
        (held, { sent }) => (sent ? [...held.slice(0, sent.kept), ...sent.messages] : held),
        [],
      );
      expect(last.map(({ text }) => text).join("\n\n")).toBe(
        provider.requests
          .at(-1)
          .messages.map(({ content }) => content ?? "")
          .join("\n\n"),
      );
    });
