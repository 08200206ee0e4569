import { eventById, postNotice, provenanceIn } from "../../../kernel/rooms/events.ts";
import { wholeEnd } from "../../../kernel/store/text.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import type { FollowUpRow } from "../tables.ts";
import { describeTime } from "./timing.ts";

const EXCERPT_CHARACTERS = 200;

/** Returns the follow-up's thread, or null if it has none or that has expired. */
export async function threadOf(reader: Reader, { thread }: FollowUpRow): Promise<number | null> {
  return thread !== null && (await eventById(reader, thread)) ? thread : null;
}

/** Each notice quotes the follow-up, and so has its provenance. */
async function announce(tx: Tx, row: FollowUpRow, sentence: string): Promise<void> {
  const text = row.text.replace(/\s+/g, " ").trim();
  const excerpt = text.length > EXCERPT_CHARACTERS ? `${text.slice(0, wholeEnd(text, EXCERPT_CHARACTERS))}…` : text;
  const provenance = provenanceIn(row);
  const place = { room: row.room, thread: await threadOf(tx, row) };
  await postNotice(tx, { ...place, text: `${sentence}: “${excerpt}”`, provenance, detail: { kind: "schedule" } });
}

export function announceFollowUp(tx: Tx, row: FollowUpRow): Promise<void> {
  const who = row.agent
    ? `${row.agent} scheduled a message in ${row.owner}'s name`
    : `${row.owner} scheduled a message`;
  const when = row.cron ? `that repeats (\`${row.cron}\`), starting` : "for";
  return announce(tx, row, `${who} ${when} ${describeTime(row.nextAt, row.timezone)}`);
}

export function announceCancellation(tx: Tx, row: FollowUpRow, by: string): Promise<void> {
  return announce(tx, row, `${by} cancelled a scheduled message${by === row.owner ? "" : ` of ${row.owner}'s`}`);
}

export function announceFailure(tx: Tx, row: FollowUpRow, problem: string): Promise<void> {
  return announce(tx, row, `${problem} So this scheduled message was not sent`);
}
