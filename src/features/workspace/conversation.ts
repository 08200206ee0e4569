import { messagesByIds, type Place, placeOf, threadOpening } from "../../executors/model/history.ts";
import { mayRead } from "../../kernel/gate/audience.ts";
import type { Caller, JobScope } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { comesFromAny, mergeProvenance, type Provenance } from "../../kernel/gate/provenance.ts";
import { roomOfJob } from "../../kernel/jobs/delegation.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { LostJob } from "../../kernel/jobs/scope.ts";
import { ATTACHMENT_VOICE } from "../../kernel/rooms/attachments.ts";
import { audienceForReading } from "../../kernel/rooms/audience.ts";
import { detailIn, provenanceIn } from "../../kernel/rooms/events.ts";
import { readableSince } from "../../kernel/rooms/reading.ts";
import { listIn, query } from "../../kernel/store/query.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { workspaceLimits } from "./limits.ts";
import { storedFiles } from "./rows.ts";
import type { WorkspaceFileRow, WorkspaceKey } from "./tables.ts";

export type JobCaller = Caller & { job: JobScope };

export interface ConversationAttachment {
  id: string;
  name: string;
  size: number;
  sentAt: number;
  provenance: Provenance;
}

/** The conversation in which a job was asked, and those of its files that the job's audience may read. */
export interface Conversation {
  key: WorkspaceKey;
  /** The message that asked for the job. */
  event: number;
  /** Those of the request come first, and then the newest. */
  attachments(): Promise<ConversationAttachment[]>;
  /** `all` includes the files that this job may not see, which take up room all the same. */
  files(): Promise<{ readable: WorkspaceFileRow[]; all: WorkspaceFileRow[] }>;
}

const withFiles = (place: Place) =>
  query((db, $: { room: string; thread: number | null; after: number }) =>
    db
      .selectFrom(
        db
          .selectFrom("events")
          .select(["id", "detail"])
          .where((eb) => (place === "thread" ? eb("thread", "=", $.thread) : eb("room", "=", $.room)))
          .$if(place === "room", (select) => select.where("thread", "is", null))
          .where("type", "=", "message")
          .where("id", ">", $.after)
          .orderBy("id", "desc")
          .limit(workspaceLimits.messages)
          .as("latest"),
      )
      .innerJoin("events", "events.id", "latest.id")
      .selectAll("events")
      .where("latest.detail", "like", '%"attachments":%')
      .orderBy("latest.id", "desc")
      .limit(workspaceLimits.messagesWithFiles),
  );
const messagesWithFiles = { private: withFiles("private"), thread: withFiles("thread"), room: withFiles("room") };
const attachmentsByIds = query((db, $: { ids: string }, dialect) =>
  db.selectFrom("attachments").select(["id", "name", "size", "provenance"]).where("id", "in", listIn($.ids, dialect)),
);

export async function conversationOf({ store, config, clock }: Core, caller: JobCaller): Promise<Conversation> {
  const { job } = caller;
  const row = await jobById(store, job.id);
  const room = row && (await roomOfJob(store, row));
  if (!room) throw new LostJob();
  const { forgot, guestMessages } = room;
  const since = readableSince(room, clock.now());
  const place = placeOf({ room, caller });
  const ofMember = { private: "", thread: String(job.thread), room: job.asker.id }[place];
  const conversation = guestMessages ? String(row.parent) : ofMember;
  const key = { room: job.room, agent: row.agent, conversation };

  const readableOnes = async <File>(files: File[], provenanceOf: (file: File) => Provenance): Promise<File[]> => {
    if (files.length === 0) return files;
    const audience = await audienceForReading(store, caller, job.room, config.current);
    const isReadable = (it: Provenance): boolean => mayRead(audience, it) && !comesFromAny(it, job.without);
    return files.filter((file) => isReadable(provenanceOf(file)));
  };

  async function candidates(): Promise<EventRow[]> {
    if (guestMessages) return messagesByIds(store, guestMessages);
    const lists = await Promise.all([
      store.all(messagesWithFiles[place], { room: job.room, thread: job.thread, after: forgot }),
      threadOpening(store, place === "thread" ? job.thread : null),
    ]);
    return lists.flat();
  }

  async function attachments(event: number): Promise<ConversationAttachment[]> {
    const messages = (await candidates())
      .filter(({ id, at }) => id > forgot && (at > since || id === event))
      .sort((a, b) => Number(b.id === event) - Number(a.id === event) || b.id - a.id);
    const sent = messages.flatMap((message) =>
      (detailIn(message).attachments ?? []).map(({ id }) => ({ id, message })),
    );
    if (sent.length === 0) return [];
    const rows = await store.all(attachmentsByIds, { ids: JSON.stringify(sent.map(({ id }) => id)) });
    const byId = new Map(rows.map((it) => [it.id, it]));
    const files = sent.flatMap(({ id, message }) => {
      const file = byId.get(id);
      if (!file) return [];
      // A request from another agent can pass on the file of an earlier message.
      byId.delete(id);
      const parts = [provenanceIn(file), provenanceIn(message), { ...ATTACHMENT_VOICE, messages: [message.id] }];
      return { ...file, sentAt: message.at, provenance: parts.reduce(mergeProvenance) };
    });
    return readableOnes(files, ({ provenance }) => provenance);
  }

  return {
    key,
    event: row.event,
    attachments: () => attachments(row.event),
    async files() {
      const all = (await storedFiles(store, key)).filter(({ event }) => event > forgot);
      return { all, readable: await readableOnes(all, provenanceIn) };
    },
  };
}
