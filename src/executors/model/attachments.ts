import type { Turn } from "../../features/models/chat.ts";
import { isSpreadsheetName } from "../../kernel/documents/document.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mergeProvenance } from "../../kernel/gate/provenance.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { type ReadAttachment, type Reading, readAttachment } from "../../kernel/rooms/attachment-reading.ts";
import { attachmentText } from "../../kernel/rooms/attachment-text.ts";
import { ATTACHMENT_VOICE, attachmentById } from "../../kernel/rooms/attachments.ts";
import { detailIn, postNotice, provenanceIn, unreadableFileKey } from "../../kernel/rooms/events.ts";
import type { AttachmentInfo } from "../../kernel/rooms/results.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { PDF } from "../files.ts";
import { modelAgentLimits } from "../limits.ts";

const { attachmentCharacters, earlierFiles, earlierFileBytes, scanPages, shownSpreadsheetBytes } = modelAgentLimits;

/** What a model must look at to read: an image, or a PDF. */
export interface Picture {
  mediaType: string;
  base64: string;
  pages: number;
}

/** An attachment, as a model is shown it. */
export interface ShownFile extends Omit<ReadAttachment, "provenance"> {
  /** The first page of its text. */
  text: string;
  picture?: Picture | undefined;
  /** It was not read, because the model works on it in its workspace. */
  inWorkspace?: boolean;
}

type ReadFile = Omit<ShownFile, "text" | "picture">;

interface WithFiles {
  row: EventRow;
  files: ShownFile[];
}

/** Returns the files of a job's own request, and adds their voice to the job. */
export async function requestFiles(core: Core, run: JobRun): Promise<ShownFile[]> {
  const { attachments = [] } = detailIn(run.message);
  if (attachments.length === 0 || run.caller.job.without.includes("an attachment")) return [];
  run.collect(ATTACHMENT_VOICE);
  const files = await Promise.all(attachments.map((info) => readUnlessTable(core, run, info)));
  return Promise.all(files.filter((file) => file !== undefined).map((file) => load(core, file)));
}

/** A model cannot add up a large spreadsheet by reading it. So if it has a workspace, the file is left for that. */
async function readUnlessTable(core: Core, run: JobRun, info: AttachmentInfo): Promise<ReadFile | undefined> {
  const isLargeTable = info.size > shownSpreadsheetBytes && isSpreadsheetName(info.name);
  if (!isLargeTable || !core.gate.allows(run.caller, "workspace_run", { command: "" }))
    return readAttachment(core, info.id, run.signal);
  const reading: Reading = { kind: "text", characters: 0, scannedPages: [] };
  return { ...info, reading, inWorkspace: true };
}

/** Adds their files to the newest of these messages, which come oldest first. The model can open the rest. */
export async function addEarlierFiles(core: Core, run: JobRun, messages: WithFiles[]): Promise<void> {
  // A request from another agent can pass on the file of an earlier message.
  const shown = new Set(detailIn(run.message).attachments?.map(({ id }) => id));
  let [count, bytes] = [0, 0];
  for (const { row, files } of messages.toReversed()) {
    for (const info of detailIn(row).attachments ?? []) {
      if (shown.has(info.id)) continue;
      shown.add(info.id);
      if (++count > earlierFiles) return;
      const file = await readUnlessTable(core, run, info);
      if (!file) continue;
      const needed = pictureIn(file) ? file.size : 0;
      if (bytes + needed > earlierFileBytes) continue;
      bytes += needed;
      files.push(await load(core, file));
    }
  }
}

async function load({ store }: Core, file: ReadFile): Promise<ShownFile> {
  if (file.inWorkspace) return { ...file, text: "" };
  const text = file.reading.kind === "text" ? await attachmentText(store, file.id, 0, attachmentCharacters) : "";
  const picture = pictureIn(file);
  const base64 = picture && (await attachmentById(store, file.id))?.data.toString("base64");
  return { ...file, text, picture: picture && base64 ? { ...picture, base64 } : undefined };
}

/** A long scan is not sent whole. The model opens the pages that it needs. */
export function pictureIn({ reading }: Pick<ReadAttachment, "reading">): Omit<Picture, "base64"> | undefined {
  if (reading.kind === "image") return { mediaType: reading.mediaType, pages: 1 };
  const pages = reading.kind === "text" && reading.scannedPages.length > 0 ? reading.pages : undefined;
  return pages && pages <= scanPages ? { mediaType: PDF, pages } : undefined;
}

/** Returns the request, and what the asker has posted since the agent last spoke. The room hears of their files only. */
export function newMessages({ job }: JobRun, earlier: WithFiles[], request: WithFiles): WithFiles[] {
  const since = earlier.slice(earlier.findLastIndex(({ row }) => row.sender === job.agent) + 1);
  return [...since.filter(({ row }) => row.sender === job.asker), request];
}

/** Tells the room once of each file that cannot be read. The notice names the file, so it has the file's provenance. */
export async function reportUnreadable({ store }: Core, { job, caller }: JobRun, messages: WithFiles[]): Promise<void> {
  for (const { row, files } of messages) {
    for (const { id, name, reading } of files) {
      if (reading.kind !== "unreadable") continue;
      await store.write(async (tx) => {
        await caller.job.held(tx);
        await postNotice(tx, {
          ...{ room: job.room, thread: job.thread, job: job.id, key: unreadableFileKey(id) },
          text: `${job.agent} cannot read \`${name.replace(/[`@]/g, "_")}\`. ${reading.problem}`,
          provenance: mergeProvenance(provenanceIn(row), ATTACHMENT_VOICE),
          detail: { kind: "outage" },
        });
      });
    }
  }
}

/** Tells the room if the model's provider refused any of these pictures, so that the turn was taken without them. */
export async function reportUnseen(run: JobRun, { unseen = [] }: Turn, pictures: Picture[]): Promise<void> {
  const model = `${run.job.agent}'s model`;
  if (unseen.includes("images") && pictures.some(({ mediaType }) => mediaType !== PDF)) {
    const cause = "It may not take images, or one may be too large or damaged.";
    await run.reportOutage("unseen:images", `${model} cannot see the images, and answers without them. ${cause}`);
  }
  if (unseen.includes("PDFs") && pictures.some(({ mediaType }) => mediaType === PDF)) {
    const remedy = "Attach the pages as images, or run text recognition (OCR) on the file first.";
    await run.reportOutage("unseen:PDFs", `${model} cannot see a PDF's scanned pages or pictures. ${remedy}`);
  }
}
