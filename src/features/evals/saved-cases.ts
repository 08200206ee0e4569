import { isoTime } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mergeProvenance, NO_PROVENANCE, type Provenance } from "../../kernel/gate/provenance.ts";
import { findPrincipal } from "../../kernel/identity/principals.ts";
import { findCopy, openParts, sourcesOf } from "../../kernel/rooms/copies.ts";
import { roomNamed } from "../../kernel/rooms/rooms.ts";
import { query } from "../../kernel/store/query.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { ANSWER, ASK } from "../delegation/answers.ts";
import { isPrivateRoomOf, requireTranscript, transcriptDetail, type Viewer } from "../transcripts/access.ts";
import { openTranscript } from "../transcripts/reading.ts";
import type { ToolEntry } from "../transcripts/results.ts";
import type { RecordedResult, TestCase } from "./cases.ts";
import type { SavedCase } from "./results.ts";

/** What a saved case's row holds beside its text. */
export interface CaseDetail {
  /** The readers and the level of its source. */
  provenance: Provenance;
  /** Only members of its room may read it. */
  needsRoom: boolean;
  job?: string;
}

/** All that a case takes from its source. */
export interface CaseSource extends Pick<CopyRow, "room" | "messages" | "first" | "last"> {
  detail: CaseDetail;
  content: Partial<TestCase>;
}

export const WRITTEN_BY_HAND: CaseSource = {
  ...{ room: "", ...sourcesOf() },
  detail: { provenance: NO_PROVENANCE, needsRoom: false },
  content: {},
};

const ofAgent = query((db, $: { agent: string }) =>
  db.selectFrom("copies").selectAll().where("agent", "=", $.agent).where("kind", "=", "case").orderBy("id"),
);

export function casesOf(reader: Reader, agent: string): Promise<CopyRow[]> {
  return reader.all(ofAgent, { agent });
}

export function caseDetail({ detail }: CopyRow): CaseDetail {
  return JSON.parse(detail);
}

export async function mayReadCase(viewer: Viewer, copy: CopyRow): Promise<boolean> {
  const { provenance, needsRoom } = caseDetail(copy);
  return (!needsRoom || viewer.isInRoom(copy)) && viewer.mayRead(provenance);
}

export async function requireCase(reader: Reader, viewer: Viewer, agent: string, id: string): Promise<CopyRow> {
  const copy = await findCopy(reader, "case", id);
  if (copy?.agent === agent && (await mayReadCase(viewer, copy))) return copy;
  throw noSuchCase(agent, id);
}

export function noSuchCase(agent: string, id: string): WardroomError {
  return new WardroomError("NOT_FOUND", `${agent} has no test case "${id}" that you may read.`);
}

export async function contentOf(reader: Reader, { keys }: Core, copy: CopyRow): Promise<TestCase> {
  const [part] = await openParts<TestCase>(reader, keys, copy.id);
  if (!part) throw noSuchCase(copy.agent, copy.id);
  return part.content;
}

export function showCase(copy: CopyRow, { name, request, checks, results = [] }: TestCase): SavedCase {
  const { job } = caseDetail(copy);
  const replays = [...new Set(results.map(({ tool }) => tool))];
  const source = job ? { job } : { results };
  return { id: copy.id, name, request, checks, replays, ...source, savedBy: copy.person, at: isoTime(copy.at) };
}

/** Takes a case from as much of a transcript as the viewer may read. The case keeps the readers of that much. */
export async function sourceFromTranscript(
  reader: Reader,
  core: Core,
  viewer: Viewer,
  job: string,
): Promise<CaseSource> {
  const copy = await requireTranscript(reader, viewer, job, core.config.current, core.clock.now());
  const { event, sharedWith } = transcriptDetail(copy);
  const { entries, provenance, voices, hasApprovals } = await openTranscript(reader, core, viewer, copy);
  const first = entries.find((entry) => entry.kind === "model" && !entry.summary);
  const messages = (first?.kind === "model" && first.sent?.messages) || [];
  // The server puts a heading before each request. The last one with this id is the job's own.
  const heading = messages.findLastIndex(({ text }) => text.startsWith(`[Wardroom: message ${event} from `));
  const request = heading >= 0 && messages[heading + 1]?.text;
  if (!first || !request)
    throw new WardroomError("DENIED", "This transcript's request is withheld from you, so it cannot become a case.");

  const isPrivate = await isPrivateRoomOf(reader, copy.room, copy.person);
  const readers = [
    ...(isPrivate ? [[copy.person, ...sharedWith]] : []),
    ...(hasApprovals || provenance.ownNotes ? [[copy.person, viewer.principal.id]] : []),
  ];
  // People's messages have no classification, so everything in a restricted room counts as restricted.
  const level = (await roomNamed(reader, copy.room))?.ceiling === "restricted" ? "restricted" : "public";
  const content: Partial<TestCase> = {
    request,
    history: messages.slice(1, heading).map(({ role, text }) => ({ role: role === "assistant" ? role : "user", text })),
    voices: voices.get(first)?.filter((voice) => voice !== copy.person),
    groups: (await findPrincipal(reader, core.config.current, copy.person))?.groups,
    results: entries.flatMap((entry) => (entry.kind === "tool" && recordedResultOf(entry, voices.get(entry))) || []),
  };
  return {
    ...{ room: copy.room, messages: copy.messages, first: copy.first, last: copy.last, content },
    detail: { job, needsRoom: !isPrivate, provenance: mergeProvenance(provenance, { voices: [], level, readers }) },
  };
}

function recordedResultOf({ name, input, result, outcome }: ToolEntry, voices?: string[]): RecordedResult | undefined {
  // A call that was refused has no result of the tool's own. Nor has an ask, whose answer is a later step.
  if (result === undefined || outcome === "denied" || (name === ASK && outcome === "ok")) return undefined;
  return { tool: name === ANSWER ? ASK : name, input, result, voices };
}
