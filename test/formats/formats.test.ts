import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { FORMAT } from "../../src/kernel/store/migrations.ts";
import { isWhole, succeeds } from "../backup/drill.ts";
import { startWorld } from "../fixtures/formats/world.js";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

describe.each(Array.from({ length: FORMAT }, (_, at) => at + 1))("format %d", (format) => {
  const path = (name) => fileURLToPath(new URL(`../fixtures/formats/${format}/${name}`, import.meta.url));
  const text = (name) => readFileSync(path(name), "utf8");
  const { writtenAt, tokens, waiting, stopped, summarized, withWorkspace, reads } = JSON.parse(text("expected.json"));

  /** Not yet started. Its clock stands where the fixture was written, so that nothing in that has expired. */
  async function installation() {
    const world = await startWorld();
    onTestFinished(world.close);
    const server = await startWardroom(parse(text("wardroom.yaml")), { stopped: true, env: { WORLD: world.url } });
    server.clock.advance(writtenAt - Date.now());
    return { server, world };
  }

  /** A later version may add fields to a result, and a restore adds notices to a room. */
  async function holdsEverything(people, expected = reads) {
    expect(expected.length).toBeGreaterThan(5);
    for (const { who, name, input, result } of expected) {
      const found = await people[who].call(name, input);
      if (result.events) found.events = found.events.slice(0, result.events.length);
      expect(found, name).toMatchObject(result);
    }
    const { ada, ben, root } = people;
    const [first, reply] = (await ada.read("plans")).filter(({ type }) => type === "message");
    expect(first).toMatchObject({ text: "A walrus 🦭 in the café", attachments: [{ name: "bytes.bin" }] });
    expect(reply).toMatchObject({ text: "On Tuesday.", thread: first.id });
    await eventually(async () =>
      expect(JSON.stringify(await ben.call("rooms_search", { query: "walrus" }))).toContain("café"),
    );
    expect((await ada.call("knowledge_search", { query: "harbour" })).results).toMatchObject([{ source: "tides.md" }]);
    // Format 1 indexed neither of these names.
    expect((await ben.call("rooms_search", { query: "bytes.bin" })).results).toMatchObject([{ id: first.id }]);
    await eventually(async () =>
      expect((await ada.call("knowledge_search", { query: "tides.md" })).results).toMatchObject([
        { source: "tides.md" },
      ]),
    );
    expect((await ben.call("knowledge_search", { query: "harbour" })).results).toEqual([]);
    expect((await root.call("grants_list")).grants).toMatchObject([{ agent: "bot", capability: "crm_note" }]);
    expect((await root.call("users_list")).users).toContainEqual(
      expect.objectContaining({ name: "cy", disabled: true }),
    );
  }

  test("its data folder opens whole, also once moved to PostgreSQL, and its waiting job goes on", async () => {
    const { server, world } = await installation();
    cpSync(path("data"), server.data, { recursive: true });
    cpSync(path("wardroom.lock"), join(server.folder, "wardroom.lock"));
    if (server.database) await succeeds(server.cli("migrate", "--to", server.database));
    await server.start();
    const people = Object.fromEntries(Object.entries(tokens).map(([name, token]) => [name, server.as(token)]));
    const { ada, cy, bot } = people;
    await holdsEverything(people);
    expect((await cy.attempt("users_me")).status).toBe(401);
    // Each call that has a day has one for which its spending was counted.
    expect(await server.sql("select id from usage where day > 0 and day not in (select day from spending)")).toEqual(
      [],
    );

    const [{ id }] = await ada.approvals();
    await ada.call("approvals_decide", { id, decision: "approve" });
    expect((await ada.reply(waiting)).text).toBe("The offer is out.");
    await bot.call("crm_note", { granted: true });
    expect(world.sent).toEqual([{ to: "acme" }, { granted: true }]);
    if (format > 1) {
      const modelCalls = async (job, state) => {
        await ada.jobIn(job, state);
        return (await ada.call("jobs_receipt", { id: job })).modelCalls.length;
      };
      // Neither a stored turn nor a stored summary is paid for again.
      expect(await modelCalls((await ada.call("jobs_retry", { id: stopped })).id, "waiting")).toBe(0);
      expect(await modelCalls(await ada.ask(summarized, "And now?"), "done")).toBe(1);
      const { attachments } = await ada.reply(await ada.ask(withWorkspace, "Please add to the log"));
      expect(attachments).toMatchObject([{ name: "log.txt", size: "tide\ntide\n".length }]);
    }
    expect((await succeeds(server.cli("audit", "verify"))).stdout).toContain("is whole");
    const { records } = await server.operator.call("audit_list", { order: "oldest", limit: 1 });
    expect(records).toMatchObject([{ seq: 1, approval: null, decider: null, scope: null }]);
    // An approval that was requested before the upgrade gets its verdict like any other.
    const { decisions } = await server.operator.call("audit_decisions", { job: waiting });
    expect(decisions).toMatchObject([{ approval: id, verdict: "approved", decider: "ada", scope: "once" }]);
  });

  test("its backup restores whole", { tags: ["O2"] }, async () => {
    const { server, world } = await installation();
    await succeeds(server.cli("restore", path("backup.age"), "--identity", path("backup.key")));
    await server.start();
    const [ada, ben, root] = await Promise.all(["ada", "ben", "root"].map((name) => server.token(name)));
    // A restore withdraws the open approval, and its card says so in place.
    const expected = structuredClone(reads);
    for (const event of expected.flatMap(({ result }) => result.events ?? []))
      if (event.job === waiting && event.kind === "approval") event.text = expect.stringContaining("crm_send");
    await holdsEverything({ ada, ben, root }, expected);
    expect([(await ada.call("jobs_get", { id: waiting })).state, world.sent]).toEqual(["ambiguous", []]);
    expect(readFileSync(join(server.folder, "wardroom.lock"), "utf8")).toBe(text("wardroom.lock"));
    await isWhole(server);
  });
});
