import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { processesFor } from "../../src/features/workspace/config.ts";
import { Shells, shellLaunch } from "../../src/features/workspace/shells.ts";
import { childrenFrom, folderOf, WatchedTree } from "../../src/features/workspace/tree.ts";
import { NO_PROVENANCE } from "../../src/kernel/gate/provenance.ts";
import { eventually, scratch, startWardroom } from "../fixtures/wardroom.ts";
import { PATIENCE } from "./stage.ts";

const slow = { tags: ["W1"], timeout: 2 * PATIENCE };

/** A server's shells. In `run`, each of `files` is a function that is called when a command reads that file. */
async function startShells(processes) {
  const { core } = await startWardroom({ workspace: { seconds: 600, processes } });
  const started = vi.spyOn(core.sandbox, "start");
  const shells = new Shells(core);
  onTestFinished(() => shells.close());
  async function run(conversation, command, { asker = conversation, files = {} } = {}) {
    const nodes = Object.entries(files).map(([name, read]) => [
      `workspace/${name}`,
      { provenance: NO_PROVENANCE, size: 1, read },
    ]);
    const filesFor = () => new WatchedTree(folderOf(() => childrenFrom(nodes)));
    const { signal } = new AbortController();
    return (await shells.run({ conversation, asker, command, timeZone: "UTC", signal, filesFor })).output.stdout;
  }
  const living = () =>
    started.mock.settledResults.filter(
      ({ value }) => value.process.signalCode === null && value.process.exitCode === null,
    );
  return { run, living };
}

test("by default, a server's commands take about half of its memory at most", () => {
  const defaults = { megabytes: 512 };
  expect([0.5, 1, 1.9, 4, 64].map((gib) => processesFor(defaults, gib * 2 ** 30))).toEqual([1, 1, 2, 4, 6]);
  expect(processesFor({ ...defaults, processes: 9 }, 2 ** 30)).toBe(9);
});

test("a thread that is started without the process's flags cannot read the host's files either", {
  tags: ["W1"],
}, () => {
  const file = join(scratch({ "note.txt": "marmalade" }), "note.txt");
  const thread = `try { require("fs").readFileSync(${JSON.stringify(file)}) } catch ({ code }) { console.log(code) }`;
  const script = `new (require("worker_threads").Worker)(${JSON.stringify(thread)}, { eval: true, execArgv: [] })`;
  const {
    command: [node, ...args],
    env,
  } = shellLaunch();
  const printed = execFileSync(node, [...args.slice(0, -1), "--eval", script], { env, stdio: "pipe" });
  expect(String(printed)).toBe("ERR_ACCESS_DENIED\n");
});

test(
  "processes stay within their number when several start at once, and one asker cannot take them all",
  slow,
  async () => {
    const { run, living } = await startShells(2);
    for (const pair of ["ab", "cd"]) await Promise.all([...pair].map((conversation) => run(conversation, "true")));
    await eventually(() => expect(living()).toHaveLength(2));

    let release;
    const held = new Promise((resolve) => (release = resolve));
    const adas = ["c", "d"].map((conversation) =>
      run(conversation, "cat held", { asker: "ada", files: { held: () => held } }),
    );
    expect(await run("d", "echo free", { asker: "ben" })).toBe("free\n");
    release(Buffer.from("x"));
    expect(await Promise.all(adas)).toEqual(["x", "x"]);
  },
);

test("the server fetches one file at a time for a command that asks for many at once", slow, async () => {
  const { run } = await startShells(1);
  let [reading, most] = [0, 0];
  async function read() {
    most = Math.max(most, ++reading);
    await sleep(20);
    reading--;
    return Buffer.from("x");
  }
  const files = Object.fromEntries([..."abcdefgh"].map((name) => [name, read]));
  expect(await run("a", "grep -l x * | wc -l", { files })).toBe("8\n");
  expect(most).toBe(1);
});
