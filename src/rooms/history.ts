import { query } from "../store/query.ts";
import type { EventRow } from "../store/schema/rooms.ts";
import type { Reader } from "../store/transaction.ts";

const ROWS_PER_READ = 100;

export interface Span {
  room: string;
  thread?: number | undefined;
  after?: number | undefined;
  before?: number | undefined;
  /** Take the newest events of the span, not the oldest. */
  latest?: boolean | undefined;
  limit: number;
  /** The page ends early once it holds this much text. */
  characters: number;
}

const pageQuery = (direction: "asc" | "desc", inThread: boolean) =>
  query((db, $: { room: string; thread: number; after: number; before: number; limit: number }) =>
    db
      .selectFrom("events")
      .selectAll()
      .where((eb) => (inThread ? eb("thread", "=", $.thread) : eb("room", "=", $.room)))
      .where("id", ">", $.after)
      .where("id", "<", $.before)
      .orderBy("id", direction)
      .limit($.limit),
  );

const pages = {
  room: { asc: pageQuery("asc", false), desc: pageQuery("desc", false) },
  thread: { asc: pageQuery("asc", true), desc: pageQuery("desc", true) },
};

/** Oldest first. `more` says that the span goes on past the end at which the page stopped. */
export async function readHistory(reader: Reader, span: Span): Promise<{ rows: EventRow[]; more: boolean }> {
  const { room, thread = 0, latest, limit } = span;
  const page = pages[thread ? "thread" : "room"][latest ? "desc" : "asc"];
  const bounds = { after: span.after ?? 0, before: span.before ?? Number.MAX_SAFE_INTEGER };
  const rows: EventRow[] = [];
  const done = (more: boolean) => ({ rows: latest ? rows.reverse() : rows, more });
  let characters = 0;
  for (;;) {
    const wanted = Math.min(limit - rows.length + 1, ROWS_PER_READ);
    const found = await reader.all(page, { room, thread, ...bounds, limit: wanted });
    for (const row of found) {
      if (row.room !== room) return done(false);
      if (rows.length === limit || characters >= span.characters) return done(true);
      rows.push(row);
      characters += row.text.length;
      bounds[latest ? "before" : "after"] = row.id;
    }
    if (found.length < wanted) return done(false);
  }
}
