import { z } from "zod";
import { isoTime } from "../../kernel/clock.ts";
import { Handle } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { findPrincipal } from "../../kernel/identity/principals.ts";
import { findCopy } from "../../kernel/rooms/copies.ts";
import { eventById } from "../../kernel/rooms/events.ts";
import { findMembership } from "../../kernel/rooms/rooms.ts";
import { query } from "../../kernel/store/query.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import {
  excerptOf,
  expiryOf,
  isPrivateRoomOf,
  mayOpen,
  ownersOf,
  ownsAgent,
  requireTranscript,
  transcriptDetail,
  type Viewer,
  viewerOf,
} from "./access.ts";
import { transcriptLimits } from "./limits.ts";
import { openTranscript } from "./reading.ts";
import { Transcript, TranscriptSummary } from "./results.ts";
import { shareTranscript } from "./sharing.ts";

const JobId = z.string().max(100).describe("The job's id.");
const PAGE = 200;

/**
 * Finds the transcripts that a person might be allowed to open, newest first. An empty `person` is the operator.
 * `owner` is that person if they own the agent, and is otherwise empty.
 */
const candidates = query((db, $: { agent: string; person: string; owner: string; quoted: string; before: string }) =>
  db
    .selectFrom("copies")
    .selectAll()
    .where("agent", "=", $.agent)
    .where("kind", "=", "transcript")
    .where((eb) => eb(eb.val($.before), "=", "").or("id", "<", $.before))
    .where((eb) =>
      eb.or([
        eb(eb.val($.person), "=", ""),
        eb("person", "=", $.person),
        eb("room", "in", eb.selectFrom("members").select("members.room").where("handle", "=", $.owner)),
        eb("detail", "like", $.quoted),
      ]),
    )
    .orderBy("id", "desc")
    .limit(PAGE),
);

export function transcriptCapabilities(core: Core) {
  const { store, config, clock } = core;

  async function summaryOf(viewer: Viewer, copy: CopyRow): Promise<TranscriptSummary> {
    const { id, agent, room, person: asker, at } = copy;
    const message = await eventById(store, transcriptDetail(copy).event);
    const request = await excerptOf(viewer, message, transcriptLimits.requestCharacters);
    return { id, agent, room, asker, request, at: isoTime(at), expiresAt: isoTime(expiryOf(copy, config.current)) };
  }

  return [
    defineCapability({
      name: "jobs_transcript",
      summary:
        "What a job's model was sent and said, with each tool's input and result. For its asker, those with whom they share it, and the agent's owners in its room.",
      effect: "read",
      access: "inPerson",
      input: z.object({ id: JobId }),
      subject: async ({ id }, _, reader) => (await findCopy(reader, "transcript", id))?.id,
      result: Transcript,
      async run({ id }, { caller }) {
        const viewer = await viewerOf(store, caller, config.current);
        const copy = await requireTranscript(store, viewer, id, config.current, clock.now());
        const { entries } = await openTranscript(store, core, viewer, copy);
        return {
          ...(await summaryOf(viewer, copy)),
          sharedWith: transcriptDetail(copy).sharedWith,
          sharesNotes: transcriptDetail(copy).sharesNotes ?? false,
          owners: await ownersOf(store, copy.agent, config.current),
          isOwner: ownsAgent(caller.principal, copy.agent, config.current),
          entries,
        };
      },
    }),
    defineCapability({
      name: "jobs_transcripts",
      summary: "List an agent's transcripts that you may open, newest first.",
      effect: "read",
      access: "inPerson",
      input: z.object({
        agent: Handle,
        before: JobId.default("").describe("The `next` of the page before."),
        limit: z.int().min(1).max(PAGE).default(50),
      }),
      result: z.object({ transcripts: z.array(TranscriptSummary), next: z.string().optional() }),
      async run({ agent, before, limit }, { caller }) {
        const { id, kind } = caller.principal;
        const viewer = await viewerOf(store, caller, config.current);
        const owner = ownsAgent(caller.principal, agent, config.current) ? id : "";
        const search = { agent, owner, person: kind === "operator" ? "" : id, quoted: `%"${id}"%` };
        const transcripts: TranscriptSummary[] = [];
        for (let cursor: string | undefined = before; cursor !== undefined; ) {
          const page: CopyRow[] = await store.all(candidates, { ...search, before: cursor });
          for (const copy of page) {
            if (!(await mayOpen(store, viewer, copy, config.current, clock.now()))) continue;
            if (transcripts.length === limit) return { transcripts, next: transcripts.at(-1)?.id };
            transcripts.push(await summaryOf(viewer, copy));
          }
          cursor = page[PAGE - 1]?.id;
        }
        return { transcripts };
      },
    }),
    defineCapability({
      name: "jobs_share",
      summary:
        "Choose who else may open your job's transcript, with its approvals' inputs. They see only what they may read. Outside your private room, they must be members.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        id: JobId,
        people: z.array(Handle).max(transcriptLimits.sharedWith).describe("It replaces the earlier list."),
        notes: z
          .boolean()
          .default(false)
          .describe("Also show them your own notes that the job read, and what follows."),
      }),
      subject: async ({ id }, _, reader) => (await findCopy(reader, "transcript", id))?.id,
      result: Transcript.pick({ sharedWith: true }),
      async commit({ id, people, notes }, { caller }, tx) {
        const viewer = await viewerOf(tx, caller, config.current);
        const copy = await requireTranscript(tx, viewer, id, config.current, tx.now);
        if (caller.principal.id !== copy.person)
          throw new WardroomError("DENIED", `Only ${copy.person}, who asked, can share this transcript.`);
        const isPrivate = await isPrivateRoomOf(tx, copy.room, copy.person);
        const sharedWith = [...new Set(people)].filter((person) => person !== copy.person);
        for (const person of sharedWith.filter((it) => !transcriptDetail(copy).sharedWith.includes(it))) {
          if ((await findPrincipal(tx, config.current, person))?.kind !== "person")
            throw new WardroomError("NOT_FOUND", `There is no person named "${person}".`);
          if (!isPrivate && !(await findMembership(tx, copy.room, person))) {
            const message = `${person} is not in "${copy.room}", whose messages this transcript holds. Add them to the room first.`;
            throw new WardroomError("DENIED", message);
          }
        }
        await shareTranscript(tx, copy, sharedWith, notes);
        return { sharedWith };
      },
    }),
  ];
}
