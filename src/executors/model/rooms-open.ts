import { z } from "zod";
import { pageOf } from "../../features/tools/result-pages.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { type Audience, mayRead } from "../../kernel/gate/audience.ts";
import type { JobScope } from "../../kernel/gate/caller.ts";
import { type Call, defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { comesFromAny, mergeProvenance, type Provenance } from "../../kernel/gate/provenance.ts";
import { type JobRoom, requireJobRoom } from "../../kernel/jobs/delegation.ts";
import { type ReadAttachment, readAttachment } from "../../kernel/rooms/attachment-reading.ts";
import { attachmentText } from "../../kernel/rooms/attachment-text.ts";
import { ATTACHMENT_VOICE, attachmentById } from "../../kernel/rooms/attachments.ts";
import { audienceForReading } from "../../kernel/rooms/audience.ts";
import { detailIn, eventById, eventForAudience, provenanceIn } from "../../kernel/rooms/events.ts";
import { provenanceOfMessages, readableSince } from "../../kernel/rooms/reading.ts";
import { query } from "../../kernel/store/query.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { PDF } from "../files.ts";
import { modelAgentLimits } from "../limits.ts";

const Block = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("image"), data: z.string(), mimeType: z.string() }),
  z.object({
    type: z.literal("resource"),
    resource: z.object({ uri: z.string(), mimeType: z.string(), blob: z.string(), pages: z.int() }),
  }),
]);
type Block = z.infer<typeof Block>;

const { attachmentCharacters, scanPages } = modelAgentLimits;

const messagesWithAttachment = query((db, $: { room: string; after: number; pattern: string }) =>
  db
    .selectFrom("events")
    .selectAll()
    .where("room", "=", $.room)
    .where("id", ">", $.after)
    .where("detail", "like", $.pattern)
    .orderBy("id", "desc"),
);

interface OpenRequest {
  job: JobScope;
  audience: Audience;
  room: JobRoom;
  /** Older messages are about to expire. */
  since: number;
  offset: number;
  characters: number;
  /** The pages of a PDF to show as they look, in place of its text. */
  pages: number[] | undefined;
  read: Call["read"];
  signal: AbortSignal;
}

/** Lets a model read the messages and attachments that it was shown as stubs, cut short or only summarised. */
export function roomsOpenCapability(core: Core) {
  const { store, config, clock, documents } = core;
  const text = (value: object): Block[] => [{ type: "text", text: JSON.stringify(value) }];
  const missing = (id: string): Block[] => text({ id, error: "This conversation has no such message or attachment." });

  function page(whole: string, { offset, characters }: OpenRequest): { text: string; nextOffset?: number } {
    const text = pageOf(whole, offset, characters);
    return offset + text.length < whole.length ? { text, nextOffset: offset + text.length } : { text };
  }

  /** Returns the message if it is one of the job's room that the job may read. */
  function readable(row: EventRow | undefined, { job, audience, room, since }: OpenRequest): EventRow | undefined {
    if (row?.room !== job.room || row.type !== "message" || row.id <= room.forgot || row.at <= since) return undefined;
    if (detailIn(row).deleted || room.guestMessages?.includes(row.id) === false) return undefined;
    return eventForAudience(row, audience, job.without) === row ? row : undefined;
  }

  async function openMessage(id: string, reading: OpenRequest): Promise<Block[]> {
    const row = readable(await eventById(store, Number(id)), reading);
    if (!row) return missing(id);
    reading.read(provenanceOfMessages([row]));
    // A file's name is as untrusted as its content, so it is shown only when the file is opened.
    const attachments = detailIn(row).attachments?.map((file) => ({ id: file.id, bytes: file.size }));
    return text({ id: row.id, from: row.sender, ...page(row.text, reading), attachments });
  }

  async function openAttachment(id: string, reading: OpenRequest): Promise<Block[]> {
    const { job, audience, room, signal } = reading;
    const pattern = `%"id":"${id}"%`;
    const rows = /^att_\w+$/.test(id)
      ? await store.all(messagesWithAttachment, { room: job.room, after: room.forgot, pattern })
      : [];
    const row = rows.find((it) => readable(it, reading));
    const isAttached = row && detailIn(row).attachments?.some((it) => it.id === id);
    const file = isAttached && (await readAttachment(core, id, signal));
    if (!file) return missing(id);
    const provenance: Provenance = [provenanceIn(file), ATTACHMENT_VOICE].reduce(
      mergeProvenance,
      provenanceOfMessages([row]),
    );
    if (!mayRead(audience, provenance) || comesFromAny(provenance, job.without)) return missing(id);
    reading.read(provenance);
    return contentOf(file, reading);
  }

  async function contentOf(file: ReadAttachment, { offset, characters, pages, signal }: OpenRequest): Promise<Block[]> {
    const { id, name: attachment, reading } = file;
    if (reading.kind === "unreadable") return text({ attachment, error: `It cannot be read. ${reading.problem}` });
    if (reading.kind === "text" && !(pages && reading.pages)) {
      const shown = await attachmentText(store, id, offset, characters);
      const next = offset + shown.length;
      const scan = reading.scannedPages.length > 0 && { note: "To see its scanned pages, open it with pages." };
      return text({ attachment, text: shown, ...(next < reading.characters && { nextOffset: next }), ...scan });
    }
    const data = (await attachmentById(store, id))?.data;
    if (!data) return missing(id);
    if (reading.kind === "image")
      return [...text({ attachment }), { type: "image", data: data.toString("base64"), mimeType: reading.mediaType }];
    const wanted = [...new Set(pages)].filter((page) => page <= (reading.pages ?? 0)).sort((a, b) => a - b);
    if (wanted.length === 0) return text({ attachment, error: `Its last page is ${reading.pages}.` });
    const blob = await documents.copyPages(data, wanted, signal);
    const resource = { uri: "attachment:pages.pdf", mimeType: PDF, blob, pages: wanted.length };
    return [...text({ attachment, pages: wanted, of: reading.pages }), { type: "resource", resource }];
  }

  return defineCapability({
    name: "rooms_open",
    summary:
      "Read messages or attachments of this conversation that you were not shown whole. " +
      "Open a stub only if the request needs it, since your calls may then need an approval.",
    effect: "read",
    access: "members",
    only: ({ principal, job }) => !!job && !!agentNamed(config.current, principal.id)?.model,
    input: z.object({
      ids: z
        .array(z.union([z.string().max(100), z.int().nonnegative()]))
        .min(1)
        .max(50)
        .describe("Ids of messages or attachments."),
      offset: z.int().nonnegative().default(0).describe("The character to start at."),
      pages: z
        .array(z.int().positive())
        .min(1)
        .max(scanPages)
        .optional()
        .describe("Pages of a PDF to see as pictures."),
    }),
    result: z.object({ content: z.array(Block) }),
    async run({ ids, offset, pages }, { caller, read, signal = new AbortController().signal }) {
      const job = caller.job as JobScope;
      const room = await requireJobRoom(store, job.id);
      const audience = await audienceForReading(store, caller, job.room, config.current);
      const characters = Math.floor(attachmentCharacters / ids.length);
      const reading = {
        job,
        audience,
        room,
        since: readableSince(room, clock.now()),
        offset,
        characters,
        pages,
        read,
        signal,
      };
      const content: Block[] = [];
      for (const id of new Set(ids.map(String))) {
        const isFile = !/^\d{1,15}$/.test(id);
        // An image or a PDF can take 10 MiB, so one call returns at most one.
        if (isFile && content.some(({ type }) => type !== "text"))
          content.push(...text({ id, error: "Open it by itself." }));
        else content.push(...(await (isFile ? openAttachment(id, reading) : openMessage(id, reading))));
      }
      return { content };
    },
  });
}
