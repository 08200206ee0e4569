import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { mayRead } from "../../kernel/gate/audience.ts";
import { type Caller, ceilingOf } from "../../kernel/gate/caller.ts";
import type { Provenance } from "../../kernel/gate/provenance.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import { audienceOfPrincipal } from "../../kernel/rooms/audience.ts";
import { findCopy } from "../../kernel/rooms/copies.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { parsePeriod } from "../../kernel/rooms/periods.ts";
import { roomNamed } from "../../kernel/rooms/rooms.ts";
import { query } from "../../kernel/store/query.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { wholeEnd } from "../../kernel/store/text.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { recheckSources } from "../knowledge/recheck.ts";
import type { TranscriptDetail } from "./parts.ts";

/** One person who reads transcripts, feedback or test cases. */
export interface Viewer {
  principal: Principal;
  /** Returns whether they are in the copy's room, and may read as far back as its first message. */
  isInRoom(copy: Pick<CopyRow, "room" | "first">): boolean;
  /** It applies the terms that the text's documents have now, as well as those that they had when they were read. */
  mayRead(provenance: Provenance): Promise<boolean>;
}

export async function viewerOf(reader: Reader, caller: Caller, config: Config): Promise<Viewer> {
  const { principal } = caller;
  const audience = await audienceOfPrincipal(reader, principal, ceilingOf(caller, config));
  const verdicts = new Map<string, Promise<boolean>>();
  return {
    principal,
    isInRoom: ({ room, first }) =>
      principal.kind === "operator" || (!!audience.rooms?.has(room) && (audience.joinedAfter?.get(room) ?? 0) < first),
    mayRead(provenance) {
      const key = JSON.stringify(provenance);
      const verdict = verdicts.get(key) ?? recheckSources(reader, provenance).then((it) => mayRead(audience, it));
      verdicts.set(key, verdict);
      return verdict;
    },
  };
}

/** An admin counts as an owner of every agent. */
export function ownsAgent({ id, admin }: Principal, agent: string, config: Config): boolean {
  return admin || agentNamed(config, agent)?.owners?.includes(id) === true;
}

const admins = query((db) =>
  db
    .selectFrom("principals")
    .select("handle")
    .where("kind", "=", "person")
    .where("admin", "=", 1)
    .where("disabled", "=", 0)
    .orderBy("handle"),
);

/** Returns the people who look after an agent: its owners or, if it names none, the admins. */
export async function ownersOf(reader: Reader, agent: string, config: Config): Promise<string[]> {
  const { owners = [] } = agentNamed(config, agent) ?? {};
  return owners.length > 0 ? owners : (await reader.all(admins, {})).map(({ handle }) => handle);
}

export function requireOwner({ principal }: Caller, agent: string, config: Config): void {
  if (!agentNamed(config, agent)) throw new WardroomError("NOT_FOUND", `There is no agent named "${agent}".`);
  if (!ownsAgent(principal, agent, config)) throw new WardroomError("DENIED", `Only ${agent}'s owners can do this.`);
}

/** A private room holds only one person's words and an agent's, so that person may show them to someone else. */
export async function isPrivateRoomOf(reader: Reader, name: string, person: string): Promise<boolean> {
  const room = await roomNamed(reader, name);
  return !!room?.agent && room.owner === person;
}

/** Shortening `keepTranscripts`, or removing it, applies to the transcripts that exist. Lengthening it does not. */
export function expiryOf(
  { agent, at, expiresAt }: Pick<CopyRow, "agent" | "at" | "expiresAt">,
  config: Config,
): number {
  const settings = agentNamed(config, agent);
  // An agent that is gone or stopped has no settings to go by.
  const keepMs =
    settings && !settings.stored?.stopped ? parsePeriod(settings.keepTranscripts ?? "0s") : Number.POSITIVE_INFINITY;
  return Math.min(expiresAt ?? at, at + keepMs);
}

export function transcriptDetail({ detail }: CopyRow): TranscriptDetail {
  return JSON.parse(detail);
}

export async function mayOpen(
  reader: Reader,
  viewer: Viewer,
  copy: CopyRow,
  config: Config,
  now: number,
): Promise<boolean> {
  const { principal } = viewer;
  if (expiryOf(copy, config) <= now) return false;
  const isShared = transcriptDetail(copy).sharedWith.includes(principal.id);
  if (!viewer.isInRoom(copy)) return isShared && isPrivateRoomOf(reader, copy.room, copy.person);
  return isShared || principal.id === copy.person || ownsAgent(principal, copy.agent, config);
}

/** A transcript that the viewer may not open gives the same error as one that does not exist. */
export async function requireTranscript(
  reader: Reader,
  viewer: Viewer,
  id: string,
  config: Config,
  now: number,
): Promise<CopyRow> {
  const copy = await findCopy(reader, "transcript", id);
  if (copy && (await mayOpen(reader, viewer, copy, config, now))) return copy;
  throw new WardroomError(
    "NOT_FOUND",
    `There is no transcript of "${id}" that you may open. Only an agent with keepTranscripts keeps one, until it expires or its messages are deleted or forgotten.`,
  );
}

/** Returns the start of a message, or nothing if it is gone or the viewer may not read it. It does not check the room. */
export async function excerptOf(viewer: Viewer, message: EventRow | undefined, characters: number): Promise<string> {
  const text = message && (await viewer.mayRead(provenanceIn(message))) ? message.text : "";
  return text.length > characters ? `${text.slice(0, wholeEnd(text, characters))}…` : text;
}
