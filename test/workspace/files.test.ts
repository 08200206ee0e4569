import fc from "fast-check";
import { InMemoryFs } from "just-bash";
import { expect, inject, test } from "vitest";
import { WorkspaceFs } from "../../src/features/workspace/shell/file-system.ts";
import { childrenFrom, folderOf, WatchedTree } from "../../src/features/workspace/tree.ts";
import { NO_PROVENANCE } from "../../src/kernel/gate/provenance.ts";
import { safe, succeeds } from "../backup/drill.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { PATIENCE, startStage } from "./stage.ts";

const slow = { timeout: 2 * PATIENCE };
const roomy = { workspace: { seconds: 600 } };
const names = ({ reply }) => reply.attachments?.map(({ name }) => name);

test("files last for their conversation, through a restart, and each is attached once", slow, async () => {
  const { server, ada, ben, run, download } = await startStage(roomy);
  const first = await run(
    [
      "mkdir -p data/empty; echo 1 > data/n; echo 2 > /tmp/n; echo draft > out/a.txt",
      "echo final > out/a.txt; echo b > out/b.txt",
      "rm out/b.txt",
    ],
    {
      files: { "given.txt": "given\n" },
    },
  );
  expect(names(first)).toEqual(["a.txt"]);
  expect(await download(first.reply.attachments[0])).toBe("final\n");

  await server.restart();
  const second = await run("cat data/n /tmp/n given.txt a.txt; ls data");
  expect([second.stdout, names(second)]).toEqual(["1\n2\ngiven\nfinal\nempty\nn\n", undefined]);

  // Each person has their own files in a shared room. A thread has its own, and its question's and answer's attachments.
  expect((await run("ls", { who: ben })).stdout).toBe("a.txt\ngiven.txt\nout\n");
  const thread = first.reply.id;
  expect((await run("ls; echo shared > note", { thread })).stdout).toBe("a.txt\ngiven.txt\nout\n");
  expect((await run("cat note", { thread, who: ben })).stdout).toBe("shared\n");
  const { name: room } = await ada.call("rooms_private", { agent: "scribe" });
  expect((await run("ls . /tmp", { room })).stdout).not.toMatch(/txt|data|n\n/);
});

test("files go when the conversation is forgotten, or a message that their job read is deleted or expires", {
  tags: ["R4"],
  ...slow,
}, async () => {
  const { server, ada, run, storedPaths } = await startStage(roomy);
  await run("echo 1 > forgotten", { files: { "old.txt": "old" } });
  await ada.call("rooms_forget", { room: "plans" });
  expect((await run("ls; echo 2 > before")).stdout).toBe("out\n");
  await eventually(async () => expect(await storedPaths()).toEqual(["/workspace/before"]));

  const { request } = await run("cp secret.txt copy", { files: { "secret.txt": "marmalade" } });
  await ada.call("rooms_delete", { room: "plans", id: request });
  expect(await storedPaths()).toEqual(["/workspace/before"]);
  expect((await run("ls")).stdout).toBe("before\nout\n");

  await ada.call("rooms_create", { name: "brief", members: ["scribe"], retention: "1h", evidence: "none" });
  await run("echo 3 > expired", { room: "brief" });
  expect(await storedPaths()).toContain("/workspace/expired");
  server.clock.advance(3_700_000);
  await eventually(async () => expect(await storedPaths()).toEqual(["/workspace/before"]));
  expect(await server.sql("select start from workspace_parts")).toHaveLength(1);
});

test("a file is hidden once someone joins who may not read what its job had read", {
  tags: ["K3"],
  ...slow,
}, async () => {
  const { server, ada, run } = await startStage(roomy);
  await server.operator.call("knowledge_add", {
    source: "pay",
    text: "The bonus is 900.",
    classification: "internal",
    readers: ["ada"],
  });
  await ada.call("rooms_create", { name: "pay", members: ["scribe"] });
  const inRoom = { room: "pay" };
  await run("echo lunch > open", inRoom);
  const made = await run(
    [["knowledge_search", { query: "bonus" }], "mkdir bonus; echo 900 | tee bonus/a > out/b"],
    inRoom,
  );
  expect(made.results[0]).toContain("900");
  expect((await run("cat bonus/a", inRoom)).stdout).toBe("900\n");

  await ada.call("rooms_invite", { room: "pay", member: "ben" });
  const later = await run("find .; cat bonus/a out/b b", inRoom);
  expect(later.stdout).toBe(".\n./open\n./out\n");
});

test("a restore brings files back, except those that were forgotten after the backup", {
  tags: ["O2"],
  ...slow,
}, async () => {
  const { server, settings, ada, run } = await startStage(roomy);
  await ada.call("rooms_create", { name: "other", members: ["scribe"] });
  await run("seq 60000 > kept");
  await run("echo 1 > forgotten", { room: "other" });
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  await ada.call("rooms_forget", { room: "other" });
  await server.stop();

  const copy = await startWardroom(settings, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  await copy.start();
  await eventually(async () =>
    expect(await copy.sql("select path from workspace_files")).toEqual([{ path: "/workspace/kept" }]),
  );
  await copy.operator.call("users_readmit");
  expect((await run("tail -1 kept", { who: await copy.token("ada") })).stdout).toBe("60000\n");
});

test.runIf(inject("store") === "postgres")("two replicas share files, which outlive either", slow, async () => {
  const { server, settings, ada, run } = await startStage({
    ...roomy,
    secret: "a secret that both replicas have, of enough length",
  });
  await run("echo 1 > n; echo 1 > gone");

  const other = await startWardroom({ ...settings, database: server.database });
  const adaThere = await other.token("ada");
  await server.stop();
  expect((await run("cat n; echo 2 >> n; rm gone", { who: adaThere })).stdout).toBe("1\n");
  await server.start();
  for (const [n, who] of [ada, adaThere, ada, adaThere].entries())
    expect((await run("wc -l < n; ls; echo more >> n", { who })).stdout).toBe(`${n + 2}\nn\nout\n`);
  await other.stop();
  expect((await run("wc -l < n")).stdout).toBe("6\n");
});

test("files count towards their asker's daily storage", { tags: ["W1"], ...slow }, async () => {
  const { ben, run, storedPaths } = await startStage({ ...roomy, limits: { storedMegabytesPerDay: 1 } });
  const write = (name) => `x=x; for n in $(seq 18); do x=$x$x; done; echo $x$x$x > ${name}`;
  const { results } = await run([write("a"), write("b"), "rm a; echo free"]);
  expect(results[1]).toContain("limits.storedMegabytesPerDay");
  expect(results[2].stdout).toBe("free\n");
  await run(write("c"), { who: ben });
  expect(await storedPaths()).toEqual(["/workspace/c"]);
});

test("a guest has only the files that it was given, and keeps its own until its parent ends", slow, async () => {
  const { ada, run, askAnalyst, storedPaths } = await startStage(roomy);
  await run([], { files: { "earlier.txt": "not given" } });
  const turns = [askAnalyst("ls > seen"), askAnalyst("cp seen out/seen.txt"), "cat seen.txt"];
  expect((await run(turns, { files: { "given.txt": "given" } })).stdout).toMatch(/^given.txt\nout\n(seen\n)?$/);
  await ada.call("rooms_forget", { room: "plans" });
  await eventually(async () => expect(await storedPaths()).toEqual([]));
});

test("a file system that is fetched, changed and stored in turns ends as one that was never stored", async () => {
  const Path = fc.constantFrom("a", "b", "d/a", "d/b", "d/e/a", "e/a").map((path) => `/workspace/${path}.txt`);
  const Folder = fc.constantFrom("d", "d/e", "e").map((path) => `/workspace/${path}`);
  const recursive = fc.constant({ recursive: true });
  const Step = fc.oneof(
    fc.tuple(fc.constantFrom("writeFile", "appendFile"), Path, fc.constantFrom("x", "é", "")),
    fc.tuple(fc.constantFrom("cp", "mv"), Path, Path),
    fc.tuple(fc.constantFrom("cp", "mv"), Folder, Folder, recursive),
    fc.tuple(fc.constantFrom("rm", "mkdir"), Folder, recursive),
    fc.tuple(fc.constantFrom("rm", "readFile", "exists"), Path),
    fc.tuple(fc.constant("readdir"), Folder),
  );
  const attempt = (fs, [method, ...args]) => fs[method](...args).catch(({ message }) => message.split(":")[0]);

  const agrees = fc.asyncProperty(fc.array(fc.array(Step, { maxLength: 5 }), { maxLength: 6 }), async (commands) => {
    const [plain, stored] = [new InMemoryFs(), new Map()];
    for (const steps of commands) {
      const nodes = [...stored].map(([path, data]) => [
        path.slice(1),
        { provenance: NO_PROVENANCE, ...(data && { size: data.length, read: async () => data }) },
      ]);
      const fs = new WorkspaceFs(new WatchedTree(folderOf(() => childrenFrom(nodes))));
      for (const step of steps) expect(await attempt(fs, step)).toEqual(await attempt(plain, step));
      const { written, removed } = await fs.changes();
      for (const path of removed) stored.delete(path);
      for (const { path, data } of written) stored.set(path, data);
    }
    const paths = plain.getAllPaths().filter((path) => path.startsWith("/workspace/"));
    expect([...stored.keys()].sort()).toEqual(paths.sort());
    for (const [path, data] of stored) if (data) expect(Buffer.from(data).toString()).toBe(await plain.readFile(path));
  });
  await fc.assert(agrees, { seed: 20_270_104, numRuns: 1000 });
});
