import { z } from "zod";
import { newId } from "./ids.ts";
import { columns, query } from "./query.ts";
import type { RemovalRow } from "./schema/removals.ts";
import type { Tx } from "./transaction.ts";

// Whatever takes access or data away is recorded here, and copied to a journal outside the database. A restore can then
// repeat the removals that came after its backup. A removal holds names and ids, and never content.

export interface RemovalKind<Fields> {
  name: string;
  schema: z.ZodType<Fields>;
  /** Call it in the unit that makes the removal. */
  record(tx: Tx, fields: Fields): Promise<void>;
}

/** The journal follows the removals in the order of `seq`, so only one commit at a time may add to them. */
export const REMOVALS_LOCK = "removals";

const insert = query((db, $: Omit<RemovalRow, "seq">) =>
  db.insertInto("removals").values(columns($, "id", "kind", "fields")),
).with({ concurrent: () => REMOVALS_LOCK, mergeBy: ({ id }) => id });

export function defineRemoval<Shape extends z.ZodRawShape>(
  name: string,
  shape: Shape,
): RemovalKind<z.output<z.ZodObject<Shape>>> {
  const schema = z.object(shape);
  return {
    name,
    schema,
    async record(tx, fields) {
      // Parsing drops every field that the shape does not name.
      tx.send(insert, { id: newId("rem", tx.now), kind: name, fields: JSON.stringify(schema.parse(fields)) });
      tx.signal("removals");
    },
  };
}

export const accessNarrowed = defineRemoval("access", {
  handle: z.string(),
  admin: z.boolean(),
  groups: z.array(z.string()),
  disabled: z.boolean(),
});
export const memberRemoved = defineRemoval("member", { room: z.string(), handle: z.string() });
export const roomClosed = defineRemoval("closed", { name: z.string() });
export const ownerChanged = defineRemoval("owner", { name: z.string(), owner: z.string() });
export const historyForgotten = defineRemoval("history", { room: z.string(), handle: z.string(), forgot: z.int() });
export const messageDeleted = defineRemoval("message", { room: z.string(), id: z.int(), at: z.number() });
export const messageEdited = defineRemoval("edit", { room: z.string(), id: z.int(), at: z.number() });
export const retentionChanged = defineRemoval("retention", {
  name: z.string(),
  retentionMs: z.number().nullable(),
  evidence: z.int(),
});
export const pauseChanged = defineRemoval("pause", {
  kind: z.enum(["everything", "agent", "room"]),
  name: z.string(),
  paused: z.boolean(),
});
