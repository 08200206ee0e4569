import { sql } from "kysely";
import { z } from "zod";
import { mayRead } from "../../kernel/gate/audience.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { audienceOf } from "../../kernel/rooms/audience.ts";
import { query } from "../../kernel/store/query.ts";
import { hasLabelIn, idsOf, type StoredLabel } from "./labels.ts";

const PAGE = 100;

const named = query((db, $: { labels: string; text: string }, dialect) =>
  db
    .selectFrom("knowledge_sources")
    .select("name")
    .where(hasLabelIn($.labels, dialect))
    .where(sql<boolean>`${sql.raw(dialect === "sqlite" ? "instr" : "strpos")}(lower(name), lower(${$.text})) > 0`)
    .orderBy("name")
    .limit(PAGE + 1),
);

export function browseCapability({ store, config }: Core, labels: () => Promise<StoredLabel[]>) {
  return defineCapability({
    name: "knowledge_browse",
    summary: "List the names of the sources that you may read.",
    effect: "read",
    access: "inPerson",
    input: z.object({
      containing: z
        .string()
        .max(500)
        .regex(/^\P{Cc}*$/u)
        .default("")
        .describe("A part of the name."),
    }),
    result: z.object({ sources: z.array(z.string()), more: z.boolean() }),
    async run({ containing }, { caller }) {
      const audience = await audienceOf(store, caller, config.current);
      const readable = (await labels()).filter(({ label, manual }) => !manual && mayRead(audience, label));
      const rows = await store.all(named, { labels: idsOf(readable), text: containing });
      return { sources: rows.slice(0, PAGE).map(({ name }) => name), more: rows.length > PAGE };
    },
  });
}
