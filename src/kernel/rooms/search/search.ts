import { z } from "zod";
import { WardroomError } from "../../errors.ts";
import { type Audience, mayRead, roomLabel } from "../../gate/audience.ts";
import { askerOf, type Caller } from "../../gate/caller.ts";
import { type Call, defineCapability } from "../../gate/capability.ts";
import type { Core } from "../../gate/core.ts";
import { heavyStep } from "../../gate/heavy.ts";
import { comesFromAny } from "../../gate/provenance.ts";
import type { Service } from "../../service.ts";
import type { EventRow } from "../../store/schema/rooms.ts";
import type { Reader } from "../../store/transaction.ts";
import { ATTACHMENT_VOICE } from "../attachments.ts";
import {
  audienceForReading,
  audienceOf,
  hiddenUpTo,
  isOutsideJobRoom,
  readableRoom,
  readableRooms,
} from "../audience.ts";
import { EventId, eventById, provenanceIn, showEvent } from "../events.ts";
import { messageSearchLimits as limits, roomLimits } from "../limits.ts";
import { isMentioned } from "../mentions.ts";
import { provenanceOfMessages, readableSince } from "../reading.ts";
import { type MessageMatch, MessageMatches } from "../results.ts";
import { RoomName } from "../rooms.ts";
import { createIndexer } from "./indexer.ts";
import { excerptOf, type ParsedQuery, parseQuery } from "./matching.ts";
import { attachmentNames, candidates } from "./postings.ts";

/** The text that a search looks at before it gives way to other work. */
const STEP_CHARACTERS = 32 * 1024;

const Search = z.object({
  query: z.string().max(200).describe('Words that must all be there, or a "quoted phrase". Punctuation is text.'),
  room: RoomName.optional().describe("Only this room."),
  before: EventId.optional().describe("Only messages before this one."),
  limit: z.int().min(1).max(100).default(20),
});

/** What a caller may find in one room. */
interface RoomScope {
  audience: Audience;
  /** Only messages with a higher id and a later time. */
  after: number;
  since: number;
}

interface Found {
  row: EventRow;
  excerpt: string;
  namesFiles: boolean;
}

/** `query` picks the candidates from the index, and `match` judges each. */
interface Wanted extends Pick<z.output<typeof Search>, "limit" | "before"> {
  query: ParsedQuery;
  match(row: EventRow): Found | undefined;
}

export function createSearch(core: Core) {
  const indexer = createIndexer(core);
  const search = defineCapability({
    name: "rooms_search",
    summary:
      "Find messages in your rooms by their words or the names of their files, newest first. The last word may be the beginning of one.",
    effect: "read",
    access: "people",
    input: Search,
    result: MessageMatches,
    async run({ query, room, ...page }, call): Promise<MessageMatches> {
      const parsed = parseQuery(query);
      if (parsed.words.length === 0)
        throw new WardroomError("INVALID_INPUT", "query needs a letter, a digit or an emoji.");
      const behind = await indexer.catchUp();
      const scopes = await scopesOf(core, call.caller, room);
      const without = call.caller.job?.without ?? [];
      const match = (row: EventRow): Found | undefined =>
        matchOf(row, parsed, comesFromAny(ATTACHMENT_VOICE, without) ? [] : attachmentNames(row));
      const { found, more, partial } = await find(core.store, { ...page, query: parsed, match }, scopes, without);
      return { results: discloseToCaller(call, found), more, partial: partial || behind };
    },
  });
  const mentions = defineCapability({
    name: "rooms_mentions",
    summary: "List the messages in your rooms that mention you, newest first.",
    effect: "read",
    access: "inPerson",
    input: Search.omit({ query: true }),
    result: MessageMatches,
    async run({ room, ...page }, call): Promise<MessageMatches> {
      const handle = call.caller.principal.id;
      const behind = await indexer.catchUp();
      const scopes = await scopesOf(core, call.caller, room);
      const match = (row: EventRow): Found | undefined =>
        row.sender !== handle && isMentioned(handle, row.text)
          ? { row, excerpt: row.text.slice(0, roomLimits.previewCharacters).toWellFormed(), namesFiles: false }
          : undefined;
      const { found, more, partial } = await find(
        core.store,
        { ...page, query: parseQuery(handle), match },
        scopes,
        [],
      );
      return { results: discloseToCaller(call, found), more, partial: partial || behind };
    },
  });
  return { capabilities: [search, mentions], start: indexer.start, close: indexer.close } satisfies Service;
}

/** Returns the rooms that the caller could read with `rooms_read`, and that its whole audience may read. */
async function scopesOf(
  { store, config: { current: config }, clock, gate }: Core,
  caller: Caller,
  only: string | undefined,
): Promise<Map<string, RoomScope>> {
  const rooms = only ? [await readableRoom(store, caller, only, config)] : await readableRooms(store, caller, config);
  const elsewhere = await audienceOf(store, caller, config);
  const here = caller.job ? await audienceForReading(store, caller, caller.job.room, config) : elsewhere;
  const hidden = await hiddenUpTo(store, [caller.principal, askerOf(caller)]);
  const scopes = new Map<string, RoomScope>();
  for (const room of rooms.filter(({ name }) => gate.allows(caller, "rooms_read", { room: name }))) {
    scopes.set(room.name, {
      audience: isOutsideJobRoom(caller, room.name) ? elsewhere : here,
      after: hidden.get(room.name) ?? 0,
      since: caller.job ? readableSince(room, clock.now()) : 0,
    });
  }
  return scopes;
}

/**
 * The index only supplies candidates. Each is then checked against its current text and readers. `without` lists the
 * untrusted sources that the caller's job must not read.
 */
async function find(
  reader: Reader,
  { query, match, limit, before = Number.MAX_SAFE_INTEGER }: Wanted,
  scopes: Map<string, RoomScope>,
  without: string[],
): Promise<{ found: Found[]; more: boolean; partial: boolean }> {
  const ids = await candidates(reader, { ...query, rooms: [...scopes.keys()], before, limit: limits.candidates + 1 });
  const found: Found[] = [];
  let [characters, nextStepAt] = [0, STEP_CHARACTERS];
  for (const id of ids.slice(0, limits.candidates)) {
    const row = await eventById(reader, id);
    if (!row || !isInScope(row, scopes.get(row.room), without)) continue;
    characters += row.text.length;
    if (characters > limits.readCharacters) return { found, more: false, partial: true };
    if (characters >= nextStepAt) {
      await heavyStep(Math.max(row.text.length, STEP_CHARACTERS));
      nextStepAt = characters + STEP_CHARACTERS;
    }
    const matched = match(row);
    if (!matched) continue;
    if (found.length === limit) return { found, more: true, partial: false };
    found.push(matched);
  }
  return { found, more: false, partial: ids.length > limits.candidates };
}

function isInScope(row: EventRow, scope: RoomScope | undefined, without: string[]): boolean {
  if (!scope || row.id <= scope.after || row.at <= scope.since) return false;
  const provenance = provenanceIn(row);
  return mayRead(scope.audience, provenance) && !comesFromAny(provenance, without);
}

/** The excerpt shows the names of the files only if the text alone does not match. */
function matchOf(row: EventRow, query: ParsedQuery, files: string[]): Found | undefined {
  const inText = excerptOf(row.text, query);
  const excerpt = inText ?? (files[0] && excerptOf([row.text, ...files].filter(Boolean).join(" · "), query));
  return excerpt ? { row, excerpt, namesFiles: !inText } : undefined;
}

/** Returns the results, and records that the caller's job has read their voices, readers and rooms. */
function discloseToCaller({ caller, read }: Call, found: Found[]): MessageMatch[] {
  if (caller.job) read(provenanceOfMessages(found.map(({ row }) => row)));
  return found.map(({ row, excerpt, namesFiles }) => {
    if (isOutsideJobRoom(caller, row.room)) read(roomLabel(row.room));
    // A file's name is as untrusted as its content.
    if (namesFiles) read(ATTACHMENT_VOICE);
    const { id, room, sender, at, thread } = showEvent(row);
    return { id, room, sender, at, ...(thread && { thread }), excerpt };
  });
}
