import { cpSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { twoRoles } from "../crash/two-roles.ts";
import { run } from "../fixtures/checkout.ts";
import { clientOf } from "../fixtures/client.ts";
import { ROOT } from "../fixtures/pages.ts";
import { startProvider, turns } from "../fixtures/provider.ts";
import { CACHE } from "../fixtures/python.ts";
import { startToolServer } from "../fixtures/tool-server.ts";
import { onPostgres, patiently, startWardroom } from "../fixtures/wardroom.ts";

const RELEASE = "92021a6";
const ROOMS = ["one", "two", "three", "four"];

/** Builds the first release from this repository's history, and returns its program. */
async function releasedProgram() {
  const folder = join(CACHE, `release-${RELEASE}`);
  const bin = join(folder, "dist/bin.js");
  if (existsSync(bin)) return bin;
  mkdirSync(folder, { recursive: true });
  await run(ROOT, ["git", "archive", "--output", join(folder, "source.tar"), RELEASE]);
  await run(folder, ["tar", "-xf", "source.tar"]);
  await run(folder, ["npm", "ci", "--no-audit", "--no-fund"]);
  await run(folder, ["npm", "run", "build:server"]);
  return bin;
}

test("three replicas of the first release are replaced one by one under load, and nothing is lost or doubled", {
  tags: ["O1", "J4", "R2"],
}, async () => {
  const [bin, roles] = [await releasedProgram(), await twoRoles()];
  const provider = await startProvider(turns([["files_write", {}]], "Written."));
  const tools = await startToolServer({ write: { run: () => sleep(20) } });
  const settings = {
    database: roles.as(roles.serving),
    models: { main: provider.model },
    tools: { files: { url: tools.url, trusted: true } },
    agents: { scribe: { model: "main", allow: ["files_*"] } },
    limits: { jobsPerMinutePerSender: 10_000, jobsPerMinutePerRoom: 10_000, callsPerMinute: 100_000, leaseSeconds: 3 },
  };
  await run(ROOT, [process.execPath, bin, "db", "migrate", "--serving-role", roles.serving], roles.env);
  const replicas = [];
  async function addReplica(options, from) {
    const server = await startWardroom(settings, { spawned: true, stopped: true, store: "sqlite", ...options });
    for (const name of from ? ["secret.key", "checkpoints"] : [])
      cpSync(join(from.data, name), join(server.data, name), { recursive: true });
    await server.start();
    return server;
  }
  for (const _ of Array(3)) replicas.push(await addReplica({ bin }, replicas[0]));
  const ada = await replicas[0].person("ada");
  for (const name of ROOMS) await ada.call("rooms_create", { name, members: ["scribe"] });
  const watching = await ada.subscribe({ after: "0" });

  // Like a balancer with a client behind it, this tries the next replica until one accepts the message.
  let [isRunning, turn, refusals, longestWait] = [true, 0, 0, 0];
  const jobs = [];
  async function askInTurn(room) {
    for (let n = 0; isRunning; n++) {
      const [began, input] = [performance.now(), { room, text: `@scribe ${n}`, key: `${n}` }];
      for (let sent; !sent; ) {
        const answer = await clientOf(replicas[turn++ % 3], ada.token)
          .attempt("rooms_say", input)
          .catch(() => ({ status: 503 }));
        expect([200, 503], JSON.stringify(answer.body)).toContain(answer.status);
        sent = answer.status === 200 && jobs.push(answer.body.jobs[0].id);
        if (!sent) await sleep(5, refusals++);
      }
      longestWait = Math.max(longestWait, performance.now() - began);
      await sleep(250);
    }
  }
  const load = Promise.all(ROOMS.map(askInTurn));
  const goesOn = (from = jobs.length) => patiently(() => expect(jobs.length).toBeGreaterThan(from + 20));

  await goesOn();
  expect((await roles.migrate(roles.serving)).stdout).toContain("The older servers go on serving");
  await goesOn();
  for (const index of [2, 1, 0]) {
    await replicas[index].stop();
    replicas[index] = await addReplica({}, replicas[index]);
    await goesOn();
    if (index === 2) expect((await fetch(`${replicas[0].url}/readyz`)).status).toBe(503);
  }
  isRunning = false;
  await load;

  const sql = async (text) => (await onPostgres(roles.as(roles.owner), text)).rows;
  await patiently(async () => expect(await sql('select id from jobs where "finishedAt" is null')).toEqual([]));
  expect(await sql("select state, count(*)::int from jobs group by state")).toEqual([
    { state: "done", count: jobs.length },
  ]);
  expect(tools.calls).toHaveLength(jobs.length);
  // The stream stayed on the replica that was replaced last.
  const stored = (await sql("select id::int from events order by id")).map(({ id }) => id);
  const streamed = watching.events.map(({ id }) => id);
  expect(streamed).toEqual(stored.slice(0, streamed.length));
  expect(await replicas[0].operator.call("audit_verify")).toMatchObject({ whole: true, problems: [] });
  console.log(
    `Of ${jobs.length} messages, the longest waited ${Math.round(longestWait)} ms. ${refusals} tries were refused.`,
  );
});
