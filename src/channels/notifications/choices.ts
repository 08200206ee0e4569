import { z } from "zod";
import { defineCapability } from "../../kernel/gate/capability.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { columns, query } from "../../kernel/store/query.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { type Choices, Kind, Way } from "./results.ts";
import type { ChoiceRow } from "./tables.ts";

export const DEFAULT_CHOICES: Choices = {
  push: { approval: true, mention: true, budget: false },
  email: { approval: true, mention: false, budget: true },
};

const ofPerson = query((db, $: { handle: string }) =>
  db.selectFrom("notification_choices").selectAll().where("handle", "=", $.handle),
);
const ofKind = query((db, $: { kind: Kind }) =>
  db.selectFrom("notification_choices").selectAll().where("kind", "=", $.kind),
);
const upsert = query((db, $: ChoiceRow) =>
  db
    .insertInto("notification_choices")
    .values(columns($, "handle", "way", "kind", "wanted"))
    .onConflict((conflict) => conflict.columns(["handle", "way", "kind"]).doUpdateSet(columns($, "wanted"))),
);

export async function choicesOf(reader: Reader, handle: string): Promise<Choices> {
  const choices = structuredClone(DEFAULT_CHOICES);
  for (const { way, kind, wanted } of await reader.all(ofPerson, { handle })) choices[way][kind] = wanted === 1;
  return choices;
}

/** Returns a test of whether someone wants this kind of notification in a given way. */
export async function whoWants(reader: Reader, kind: Kind): Promise<(handle: string, way: Way) => boolean> {
  const rows = await reader.all(ofKind, { kind });
  const chosen = new Map(rows.map(({ handle, way, wanted }) => [`${way} ${handle}`, wanted === 1]));
  return (handle, way) => chosen.get(`${way} ${handle}`) ?? DEFAULT_CHOICES[way][kind];
}

export const chooseCapability = defineCapability({
  name: "push_choose",
  summary: "Choose whether you get one kind of notification by push, or by email.",
  effect: "write",
  access: "inPerson",
  input: z.object({ way: Way, kind: Kind, wanted: z.boolean() }),
  result: Empty,
  async commit({ way, kind, wanted }, { caller }, tx) {
    await tx.run(upsert, { handle: caller.principal.id, way, kind, wanted: Number(wanted) });
  },
});
