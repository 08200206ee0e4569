import { z } from "zod";
import { isoTime } from "../../kernel/clock.ts";
import { Handle } from "../../kernel/config/fields.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { findCopy, openParts, replaceCopy, sourcesOf, withdrawCopy } from "../../kernel/rooms/copies.ts";
import { detailIn, EventId, eventById, provenanceIn } from "../../kernel/rooms/events.ts";
import { RoomName, requireRoom } from "../../kernel/rooms/rooms.ts";
import { newId } from "../../kernel/store/ids.ts";
import { query } from "../../kernel/store/query.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import { excerptOf, isPrivateRoomOf, mayOpen, requireOwner, type Viewer, viewerOf } from "../transcripts/access.ts";
import { feedbackLimits } from "./limits.ts";
import { Feedback, OwnRating, Rating } from "./results.ts";

const { commentCharacters, quotedCharacters } = feedbackLimits;

/** What a feedback's row holds beside its comment. The row's one message is the reply. */
interface FeedbackDetail {
  rating: Rating;
  /** Its giver lets the owners read it, though it is from a private room. */
  share: boolean;
}

const patterns = { any: "%", up: '%"rating":"up"%', down: '%"rating":"down"%' };

const onReply = query((db, $: { reply: number; person: string }) =>
  db
    .selectFrom("copies")
    .select("id")
    .where("last", "=", $.reply)
    .where("kind", "=", "feedback")
    .where("person", "=", $.person),
);
const givenIn = query((db, $: { room: string; person: string }) =>
  db
    .selectFrom("copies")
    .selectAll()
    .where("kind", "=", "feedback")
    .where("room", "=", $.room)
    .where("person", "=", $.person)
    .orderBy("last", "desc")
    .limit(500),
);
const pageOf = query((db, $: { agent: string; pattern: string; before: string; limit: number }) =>
  db
    .selectFrom("copies")
    .selectAll()
    .where("agent", "=", $.agent)
    .where("kind", "=", "feedback")
    .where("detail", "like", $.pattern)
    .where((eb) => eb(eb.val($.before), "=", "").or("id", "<", $.before))
    .orderBy("id", "desc")
    .limit($.limit),
);
const countOf = query((db, $: { agent: string; pattern: string }) =>
  db
    .selectFrom("copies")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("agent", "=", $.agent)
    .where("kind", "=", "feedback")
    .where("detail", "like", $.pattern),
);

export function feedbackCapabilities(core: Core) {
  const { store, config, keys, clock } = core;
  const detailOf = ({ detail }: CopyRow): FeedbackDetail => JSON.parse(detail);

  async function commentOf({ id }: CopyRow): Promise<string> {
    return (await openParts<{ comment: string }>(store, keys, id))[0]?.content.comment ?? "";
  }

  /** A comment can quote the reply, so it has the reply's readers. */
  async function textFor(viewer: Viewer, copy: CopyRow): Promise<Feedback["text"]> {
    const isInRoom = viewer.isInRoom(copy);
    const reply = (isInRoom || detailOf(copy).share) && (await eventById(store, copy.last));
    if (!reply || !(await viewer.mayRead(provenanceIn(reply)))) return undefined;
    const job = reply.job ? await jobById(store, reply.job) : undefined;
    const isRequestVisible = job && (detailOf(copy).share || viewer.isInRoom({ ...copy, first: job.event }));
    const request = isRequestVisible ? await eventById(store, job.event) : undefined;
    const transcript = reply.job && (await findCopy(store, "transcript", reply.job));
    const mayOpenIt = transcript && (await mayOpen(store, viewer, transcript, config.current, clock.now()));
    return {
      ...{ from: copy.person, comment: await commentOf(copy), message: reply.id },
      request: await excerptOf(viewer, request, quotedCharacters),
      reply: await excerptOf(viewer, reply, quotedCharacters),
      ...(isInRoom && { room: copy.room, thread: reply.thread ?? undefined }),
      ...(mayOpenIt && { transcript: transcript.id }),
    };
  }

  return [
    defineCapability({
      name: "rooms_rate",
      summary: "Give an agent's reply a thumb up or down, with a comment for its owners. It replaces your earlier one.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        room: RoomName,
        id: EventId.describe("The reply's id."),
        rating: Rating.nullable().describe("Null takes yours back."),
        comment: z.string().trim().max(commentCharacters).default(""),
        share: z
          .boolean()
          .default(false)
          .describe("In your private room: let the owners read your name, the comment, the request and the reply."),
      }),
      subject: ({ id }) => String(id),
      result: Empty,
      async commit({ room, id, rating, comment, share }, { caller }, tx) {
        await requireRoom(tx, caller, room, config.current);
        const person = caller.principal.id;
        const viewer = await viewerOf(tx, caller, config.current);
        const reply = await eventById(tx, id);
        const isReply = reply?.room === room && reply.type === "message" && agentNamed(config.current, reply.sender);
        if (!isReply || detailIn(reply).deleted || !viewer.isInRoom({ room, first: id }))
          throw new WardroomError("NOT_FOUND", `There is no message ${id} by an agent in "${room}".`);
        if (rating && !(await viewer.mayRead(provenanceIn(reply))))
          throw new WardroomError("DENIED", "This message is withheld from you.");
        if (share && !(await isPrivateRoomOf(tx, room, person)))
          throw new WardroomError("DENIED", "Only what was said in your own private room is yours to share.");

        for (const earlier of await tx.all(onReply, { reply: id, person })) await withdrawCopy(tx, earlier);
        if (!rating) return;
        const detail = JSON.stringify({ rating, share } satisfies FeedbackDetail);
        const own = { id: newId("feedback", tx.now), agent: reply.sender, room, person, at: tx.now, expiresAt: null };
        await replaceCopy(tx, keys, { ...own, ...sourcesOf([id]), kind: "feedback", detail }, { comment });
      },
    }),
    defineCapability({
      name: "rooms_ratings",
      summary: "List the ratings that you have given in a room, for the newest 500 replies that have one.",
      effect: "read",
      access: "inPerson",
      input: z.object({ room: RoomName }),
      result: z.object({ ratings: z.array(OwnRating) }),
      async run({ room }, { caller }) {
        await requireRoom(store, caller, room, config.current);
        const given = await store.all(givenIn, { room, person: caller.principal.id });
        const show = async (copy: CopyRow) => ({ id: copy.last, ...detailOf(copy), comment: await commentOf(copy) });
        return { ratings: await Promise.all(given.map(show)) };
      },
    }),
    defineCapability({
      name: "agents_feedback",
      summary: "The ratings of an agent that you own, newest first, with the comments and replies that you may read.",
      effect: "read",
      access: "inPerson",
      input: z.object({
        agent: Handle,
        rating: Rating.optional().describe("Only these."),
        before: z.string().max(100).default("").describe("The `next` of the page before."),
        limit: z.int().min(1).max(200).default(50),
      }),
      result: z.object({ up: z.int(), down: z.int(), feedback: z.array(Feedback), next: z.string().optional() }),
      async run({ agent, rating, before, limit }, { caller }) {
        requireOwner(caller, agent, config.current);
        const viewer = await viewerOf(store, caller, config.current);
        const count = async (pattern: string) => Number((await store.get(countOf, { agent, pattern }))?.count);
        const rows = await store.all(pageOf, { agent, pattern: patterns[rating ?? "any"], before, limit: limit + 1 });
        const page = rows.slice(0, limit);
        const feedback: Feedback[] = [];
        for (const copy of page)
          feedback.push({ rating: detailOf(copy).rating, at: isoTime(copy.at), text: await textFor(viewer, copy) });
        const next = rows.length > limit ? page.at(-1)?.id : undefined;
        return { up: await count(patterns.up), down: await count(patterns.down), feedback, next };
      },
    }),
  ];
}
