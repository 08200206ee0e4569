import { sql } from "kysely";
import { z } from "zod";
import { sizes } from "../config/limits.ts";
import { WardroomError } from "../errors.ts";
import { mayRead, roomLabel } from "../gate/audience.ts";
import { type Capability, defineCapability, type Input, type Upload } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { checkNoCredential } from "../gate/credentials.ts";
import { heavyTask, nextHeavyStep } from "../gate/heavy.ts";
import { mergeProvenance, NO_PROVENANCE, type Provenance, untrustedVoice } from "../gate/provenance.ts";
import { requireFreeDisk } from "../store/disk.ts";
import { newId } from "../store/ids.ts";
import { columns, query } from "../store/query.ts";
import type { AttachmentRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { deleteParts, PART_BYTES, readPart, writeParts } from "./attachment-parts.ts";
import { deletePieces } from "./attachment-text.ts";
import { audienceForReading, isOutsideJobRoom } from "./audience.ts";
import { provenanceIn } from "./events.ts";
import { AttachmentInfo } from "./results.ts";
import { checkNotArchived, findRoom, RoomName, requireRoom } from "./rooms.ts";

export interface Attachment {
  name: string;
  mediaType: string;
  data: Buffer;
}

/** A file's content is untrusted, even for the person who attached it. */
export const ATTACHMENT_VOICE: Provenance = { voices: [untrustedVoice("an attachment")], level: "public" };

/** Returns the media type in lower case, without its parameters. */
export function mediaTypeOf({ mediaType }: Pick<Attachment, "mediaType">): string {
  return /^[\w.+-]{1,64}\/[\w.+-]{1,128}/.exec(mediaType)?.[0].toLowerCase() ?? "application/octet-stream";
}

/** The room of a file that is still being uploaded. No room has this name. */
export const NO_ROOM = "";

type Destination = { room: string; owner: string; job: string | null; provenance: Provenance };

const MIB = 2 ** 20;
/** SQLite overwrites what it deletes, by way of its log, so deleting needs as much time and free disk as writing. */
const PARTS_PER_DELETE = 8;

const insert = query((db, $: AttachmentRow) =>
  db
    .insertInto("attachments")
    .values(columns($, "id", "room", "owner", "job", "name", "mediaType", "size", "provenance", "createdAt", "data")),
);
const byId = query((db, $: { id: string }) =>
  db
    .selectFrom("attachments")
    .select(["id", "room", "owner", "job", "name", "mediaType", "size", "provenance", "createdAt"])
    .where("id", "=", $.id),
);
const oldest = query((db, $: { room: string; until: number }) =>
  db
    .selectFrom("attachments")
    .select(["id", "size"])
    .where("room", "=", $.room)
    .where("createdAt", "<=", $.until)
    .orderBy("createdAt")
    .limit(PARTS_PER_DELETE),
);
const oldestUnsent = query((db, $: { until: number }) =>
  db
    .selectFrom("attachments")
    .select(["id", "size"])
    .where("unsent", "=", sql.lit(1))
    .where("createdAt", "<=", $.until)
    .orderBy("createdAt")
    .limit(PARTS_PER_DELETE),
);
const setDestination = query((db, $: Omit<AttachmentRow, "data">) =>
  db
    .updateTable("attachments")
    .set(columns($, "room", "owner", "job", "name", "mediaType", "size", "provenance", "createdAt"))
    .where("id", "=", $.id)
    .where("room", "=", NO_ROOM),
);
const touch = query((db, $: { id: string; createdAt: number; unsent: number }) =>
  db
    .updateTable("attachments")
    .set(columns($, "createdAt", "unsent"))
    .where("id", "=", $.id),
);
const remove = query((db, $: { id: string }) => db.deleteFrom("attachments").where("id", "=", $.id));
const infoById = query((db, $: { id: string; room: string; owner: string }) =>
  db
    .selectFrom("attachments")
    .select(["id", "name", "mediaType", "size"])
    .where("id", "=", $.id)
    .where("room", "=", $.room)
    .where("owner", "=", $.owner),
);
const bytesOfJob = query((db, $: { job: string }) =>
  db
    .selectFrom("attachments")
    .select((eb) => eb.fn.sum<number | null>("size").as("bytes"))
    .where("job", "=", $.job),
);

/** Returns an attachment with the whole file in `data`. */
export async function attachmentById(reader: Reader, id: string): Promise<AttachmentRow | undefined> {
  const row = await reader.get(byId, { id });
  if (!row) return undefined;
  const data = Buffer.alloc(row.size);
  for (let start = 0; start < row.size; start += PART_BYTES) {
    const part = await readPart(reader, id, start);
    if (!part) return undefined;
    part.copy(data, start);
  }
  return { ...row, data };
}

/** Yields a file's parts as fast as they are consumed. It throws if the file is deleted meanwhile. */
export async function* partsOf(reader: Reader, { id, size }: AttachmentInfo): AsyncGenerator<Buffer> {
  for (let start = 0; start < size; start += PART_BYTES) {
    yield (await heavyTask(PART_BYTES, () => readPart(reader, id, start))) ?? notFound(id);
  }
}

function notFound(id: string): never {
  throw new WardroomError("NOT_FOUND", `There is no attachment "${id}".`);
}

/** Deletes a few megabytes of an upload that got no room, and returns whether there may be more. */
export async function discardUpload(tx: Tx, id: string): Promise<boolean> {
  if ((await tx.get(byId, { id }))?.room !== NO_ROOM) return false;
  if ((await deleteParts(tx, id, PARTS_PER_DELETE)) === PARTS_PER_DELETE) return true;
  await tx.run(remove, { id });
  return false;
}

/** Deletes a few megabytes of the files that a room got up to that time, and returns whether there may be more. */
export async function deleteOldAttachments(tx: Tx, span: { room: string; until: number }): Promise<boolean> {
  return deleteSome(tx, await tx.all(oldest, span));
}

/**
 * Deletes a few megabytes of the files that were uploaded up to that time and never sent, and returns whether there may
 * be more.
 */
export async function deleteUnsentAttachments(tx: Tx, until: number): Promise<boolean> {
  return deleteSome(tx, await tx.all(oldestUnsent, { until }));
}

async function deleteSome(tx: Tx, files: Pick<AttachmentRow, "id" | "size">[]): Promise<boolean> {
  let partsLeft = PARTS_PER_DELETE;
  for (const { id, size } of files) {
    partsLeft -= await deletePieces(tx, id, partsLeft);
    if (partsLeft === 0) return true;
    const parts = Math.max(Math.ceil(size / PART_BYTES), 1);
    if (parts > partsLeft && (await deleteParts(tx, id, partsLeft)) === partsLeft) return true;
    await tx.run(remove, { id });
    partsLeft -= parts;
    if (partsLeft <= 0) return true;
  }
  return false;
}

export async function storeAttachment(tx: Tx, destination: Destination, file: Attachment): Promise<AttachmentInfo> {
  const info = await validateFile(tx, destination, { ...file, id: newId("att", tx.now), size: file.data.length });
  await tx.run(insert, { ...rowOf(tx, destination, info), data: Buffer.alloc(0) });
  await writeParts(tx, info.id, 0, file.data);
  return info;
}

async function moveUploadToRoom(tx: Tx, destination: Destination, file: AttachmentInfo): Promise<AttachmentInfo> {
  const info = await validateFile(tx, destination, file);
  return (await tx.run(setDestination, rowOf(tx, destination, info))) ? info : notFound(info.id);
}

/** Checks the file's size, and makes its name and type safe to show. */
async function validateFile(tx: Tx, { job }: Destination, file: AttachmentInfo): Promise<AttachmentInfo> {
  const { id, size } = file;
  checkFileSize(size);
  if (job) checkTotal(size + ((await tx.get(bytesOfJob, { job }))?.bytes ?? 0));
  const name = file.name
    .replace(/[\p{Cc}\p{Cf}/\\]/gu, "_")
    .slice(0, 200)
    .toWellFormed();
  return { id, name: name || "file", mediaType: mediaTypeOf(file), size };
}

function rowOf(tx: Tx, destination: Destination, info: AttachmentInfo): Omit<AttachmentRow, "data"> {
  return { ...destination, ...info, provenance: JSON.stringify(destination.provenance), createdAt: tx.now };
}

/** A message may carry only what its sender uploaded to its room. */
export async function attachmentsToSend(
  reader: Reader,
  room: string,
  owner: string,
  ids: string[],
): Promise<AttachmentInfo[]> {
  const found: AttachmentInfo[] = [];
  for (const id of new Set(ids)) {
    const info = await reader.get(infoById, { id, room, owner });
    if (!info)
      throw new WardroomError("NOT_FOUND", `You have added no attachment "${id}" to this room, or it has expired.`);
    found.push(info);
  }
  checkTotal(found.reduce((sum, { size }) => sum + size, 0));
  return found;
}

/** Marks files as sent, so that they expire with their message and not before it. */
export async function markSent(tx: Tx, files: AttachmentInfo[]): Promise<void> {
  for (const { id } of files) await tx.run(touch, { id, createdAt: tx.now, unsent: 0 });
}

/** An unknown size, which is NaN, passes. */
export function checkFileSize(size: number): void {
  if (!(size > sizes.attachmentBytes)) return;
  const message = `The file is over the limit of ${sizes.attachmentBytes / MIB} MiB for an attachment. No setting raises this limit, so split or compress the file.`;
  throw new WardroomError("TOO_LARGE", message);
}

function checkTotal(bytes: number): void {
  if (bytes <= sizes.jobAttachmentBytes) return;
  throw new WardroomError(
    "TOO_LARGE",
    `The attachments together are over the limit of ${sizes.jobAttachmentBytes / MIB} MiB.`,
  );
}

/**
 * With an upload, the input has the file's `size` and `sha256` in place of `data`. So an approval and the audit's hash
 * cover this very file, and a condition on `data` cannot be evaluated, which denies.
 */
export function acceptingUploads<Declared extends Capability>(capability: Declared): Declared {
  function parse(input: Input, upload?: Upload): Input {
    if (!upload) {
      if ((input.data === undefined) !== (input.text === undefined)) return capability.parse(input);
      throw new WardroomError("INVALID_INPUT", "Give the file as either text or data.");
    }
    if ("data" in input || "text" in input)
      throw new WardroomError("INVALID_INPUT", "The file is the request's body, so leave out data and text.");
    return { ...capability.parse(input), size: upload.size, sha256: upload.sha256 };
  }
  return { ...capability, parse };
}

export function attachmentCapabilities({ store, config, data: folder }: Core) {
  return [
    acceptingUploads(
      defineCapability({
        name: "attachments_add",
        summary: "Upload a file to a room, to send with rooms_say.",
        effect: "write",
        access: "people",
        input: z.object({
          room: RoomName,
          name: z.string().min(1).max(200),
          mediaType: z.string().max(200).default("application/octet-stream"),
          text: z.string().optional().describe("The content of a text file, which is stored as UTF-8."),
          data: z.base64().optional().describe("In place of text: the file's bytes, in base64."),
        }),
        result: AttachmentInfo,
        contained: ({ room }, job) => room === job.room,
        async commit({ room, name, mediaType, text, data = "" }, { caller, provenance, transfer }, tx) {
          checkNotArchived(await requireRoom(tx, caller, room, config.current));
          if (transfer?.upload?.refusal) throw transfer.upload.refusal;
          if (text !== undefined && caller.principal.kind === "agent") checkNoCredential(text, config.current);
          const bytes = text === undefined ? Buffer.from(data, "base64") : Buffer.from(text);
          if (!transfer?.upload) requireFreeDisk(folder, bytes.length);
          const destination = { room, owner: caller.principal.id, job: caller.job?.id ?? null, provenance };
          const info = transfer?.upload
            ? await moveUploadToRoom(tx, destination, { ...transfer.upload, name, mediaType })
            : await storeAttachment(tx, destination, { name, mediaType, data: bytes });
          await tx.run(touch, { id: info.id, createdAt: tx.now, unsent: 1 });
          return info;
        },
      }),
    ),
    defineCapability({
      name: "attachments_get",
      summary: "Fetch an attachment, in base64.",
      effect: "read",
      access: "people",
      source: "an attachment",
      input: z.object({ id: z.string().max(100) }),
      result: AttachmentInfo.extend({ data: z.string().optional().describe("The file, in base64.") }),
      async run({ id }, { caller, read, transfer }) {
        const row = await store.get(byId, { id });
        const room = row && (await findRoom(store, caller, row.room, config.current));
        const label =
          room &&
          mergeProvenance(
            provenanceIn(row),
            isOutsideJobRoom(caller, room.name) ? roomLabel(room.name) : NO_PROVENANCE,
          );
        if (!label || !mayRead(await audienceForReading(store, caller, room.name, config.current), label)) notFound(id);
        read(mergeProvenance(label, ATTACHMENT_VOICE));
        const info = { id, name: row.name, mediaType: row.mediaType, size: row.size };
        if (transfer?.download) return info;
        // Memory is needed for the file, its base64, and that again as JSON.
        await transfer?.reserve?.(3 * row.size);
        const data = await heavyTask(row.size, async () => (await attachmentById(store, id))?.data.toString("base64"));
        // The door then writes it as JSON.
        await nextHeavyStep();
        return { ...info, data: data ?? notFound(id) };
      },
    }),
  ];
}
