import { expect, test } from "vitest";
import { startWardroom } from "../fixtures/wardroom.ts";

/** With these, even an admin acts only on what is their own. */
const OWN_AFFAIRS = [
  ...[
    "clients_decide",
    "grants_request",
    "jobs_steer",
    "knowledge_withdraw",
    "memory_confirm",
    "memory_edit",
    "passkeys_add",
  ],
  ...["push_add_device", "push_choose", "push_remove_device"],
  ...[
    "rooms_direct",
    "rooms_edit",
    "rooms_follow",
    "rooms_mute",
    "rooms_private",
    "rooms_react",
    "rooms_seen",
    "users_timezone",
  ],
];

test("every write that is kept from agents declares its subject, unless it is the caller's own affair", async () => {
  const { core } = await startWardroom();
  const writes = core.catalog
    .all()
    .filter(({ access, effect }) => effect === "write" && ["admins", "inPerson", "grantees"].includes(access));
  const without = writes.filter(({ subject }) => !subject);
  expect(without.filter(({ access }) => access === "admins")).toEqual([]);
  expect(without.map(({ name }) => name).sort()).toEqual(OWN_AFFAIRS);
  expect(writes.map(({ name }) => name)).toContain("users_disable");
});

test("an administrative act names its subject, and holds no content", { tags: ["A1"] }, async () => {
  const server = await startWardroom({ agents: { bot: {} } });
  const [ada, ben] = [await server.person("ada", { admin: true }), await server.person("ben")];
  await ada.call("rooms_create", { name: "plans", members: ["ben"] });
  const { id, token } = await ben.call("tokens_create");
  await ada.attempt("tokens_revoke", { id: token });
  await ben.attempt("tokens_create", { name: "zebra" });

  for (const [capability, input, subject] of [
    ["users_add", { name: "benny", groups: ["zebra"] }, "benny"],
    ["tokens_revoke", { id }, `ben, ${id}`],
    ["rooms_remove", { room: "plans", member: "ben" }, "ben, #plans"],
    ["users_disable", { name: "ben" }, "ben"],
    ["trust_set", { agent: "bot", level: 0.5 }, "bot"],
    [
      "knowledge_add",
      { source: "100%_off.md", text: "A zebra.", classification: "public", readers: ["everyone"] },
      "100%_off.md",
    ],
    ["pauses_add", { room: "plans", reason: "A zebra." }, "#plans"],
    ["pauses_add", { everything: true }, "(installation)"],
  ]) {
    await ada.call(capability, input);
    const { records } = await ada.call("audit_list", { capability, limit: 2 });
    expect(records).toMatchObject(["ok", "started"].map((outcome) => ({ actor: "ada", outcome, subject })));
  }
  const doneTo = async (subject) =>
    (await ada.call("audit_list", { subject, who: "ada", outcome: "ok" })).records.map((it) => it.capability);
  expect(await doneTo("ben")).toEqual(["users_disable", "rooms_remove", "tokens_revoke"]);
  expect([await doneTo("%"), await doneTo("BEN")]).toEqual([[], []]);
  const stored = JSON.stringify(await server.sql("select * from audit"));
  expect([stored.includes("zebra"), stored.includes(token)]).toEqual([false, false]);
});
