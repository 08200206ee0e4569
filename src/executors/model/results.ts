import { parse } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { fileNameIn } from "../../features/tools/documents.ts";
import { isBinary } from "../../features/tools/redaction.ts";
import { sizes } from "../../kernel/config/limits.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { holdsCredential, redact } from "../../kernel/gate/credentials.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import type { StoredResult } from "../../kernel/jobs/steps.ts";
import { jsonIn } from "../../kernel/json.ts";
import type { Attachment } from "../../kernel/rooms/attachments.ts";
import { extensionOf, IMAGES, PDF } from "../files.ts";
import { MIB, modelAgentLimits } from "../limits.ts";
import type { Picture } from "./attachments.ts";
import type { Briefed } from "./briefings.ts";

export interface OutputFile {
  name: string;
  mediaType: string;
  base64: string;
  /** Set if the model is shown the file itself. */
  picture?: Picture | undefined;
  /** The model wrote it for its answer. */
  written?: boolean;
}

/** A tool call's outcome, as the model reads it. */
export interface Output {
  /** The id by which `results_open` finds it. */
  id: string;
  text: string;
  /** Where `text` begins in the result with that id, when this is a later page of it. */
  offset?: number;
  files: OutputFile[];
  /** The capability that gave it. */
  capability?: string;
  /** Its images reach the room only if the answer names them. */
  onlyIfNamed?: boolean;
}

const Resource = z.looseObject({
  uri: z.string().optional(),
  mimeType: z.string().optional(),
  blob: z.string().optional(),
  /** Wardroom adds this to a PDF that must be seen to be read. */
  pages: z.int().positive().optional().catch(undefined),
});
const Block = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  data: z.string().optional(),
  mimeType: z.string().optional(),
  resource: Resource.optional(),
});
const McpResult = z.looseObject({
  content: z.array(Block),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().optional(),
});

/** Converts a whole stored result for the model. Images and other files are named in the text, and listed beside it. */
export function outputOf({ result, error }: StoredResult, id: string, config: Config): Output {
  if (error) return { id, text: `Error: ${error.message}`, files: [] };
  const mcp = McpResult.safeParse(result).data;
  if (!mcp) return { id, text: JSON.stringify(result), files: [] };
  const { content, structuredContent, isError, _meta, resultType: _, ...others } = mcp;
  const files: OutputFile[] = [];

  function fileNote(base64: string, { uri = "", mimeType, pages }: z.output<typeof Resource>): string {
    const mediaType = mimeType ?? "application/octet-stream";
    const { name: stem, ext } = parse(fileNameIn(uri) ?? `result.${extensionOf(mediaType)}`);
    // The call's id makes the name unique, so that an answer cannot name the file by chance.
    const number = `${id.replace(".", "-")}${files.length > 0 ? `-${files.length + 1}` : ""}`;
    const name = `${redact(stem, config)
      .replace(/[^\p{L}\p{M}\p{N}.-]+/gu, "-")
      .slice(0, 80)}-${number}${ext}`;
    const isImage = IMAGES.includes(mediaType);
    const isScan = mediaType === PDF && pages !== undefined;
    const isShown = isImage || (isScan && pages <= modelAgentLimits.scanPages);
    files.push({
      name,
      mediaType,
      base64,
      picture: isShown ? { mediaType, base64, pages: isScan ? pages : 1 } : undefined,
    });
    const unseen = isScan && !isShown ? " It has too many pages for you to be shown the scanned ones." : "";
    return `[The ${isImage ? "image" : "file"} ${name}.${unseen} Write its name in your answer to attach it there.]`;
  }

  const blocks = content.map((block) => {
    const { type, text, data, mimeType, resource } = block;
    if (type === "text" && text !== undefined) return text;
    if (data !== undefined && (type === "image" || type === "audio")) return fileNote(data, { mimeType });
    return resource?.blob === undefined ? JSON.stringify(block) : fileNote(resource.blob, resource);
  });
  if (structuredContent !== undefined && !repeats(structuredContent, content)) blocks.push(asJson(structuredContent));
  if (Object.keys(others).length > 0) blocks.push(asJson(others));
  const text = blocks.join("\n") || "{}";
  return { id, text: isError ? `Error: ${text}` : text, files };
}

/** Servers are told to repeat their structured result as text, and some wrap the text in a structure instead. */
function repeats(structured: unknown, content: z.output<typeof Block>[]): boolean {
  const values = Object.values(structured ?? {});
  const forms = values.length === 1 ? [structured, values[0]] : [structured];
  const shown = [content, ...content.flatMap(({ text }) => (text === undefined ? [] : [text, jsonIn(text)]))];
  return forms.some((form) => shown.some((it) => isDeepStrictEqual(form, it)));
}

function asJson(value: unknown): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, key, item) {
    return isBinary(this, key) ? "[binary content]" : item;
  });
}

/** Returns the files that the model wrote, and the tools' files that its answer names or else the latest images. */
function chosenFiles(text: string, outputs: Output[]): OutputFile[] {
  const all = outputs.flatMap(({ files }) => files);
  const written = all.filter((file) => file.written);
  const named = all.filter((file) => !file.written && text.includes(file.name));
  const images = outputs
    .flatMap(({ files, onlyIfNamed }) => (onlyIfNamed ? [] : files))
    .filter(({ mediaType }) => IMAGES.includes(mediaType));
  const lastOfEach = (key: "name" | "base64", files: OutputFile[]): OutputFile[] => [
    ...new Map(files.map((it) => [it[key], it])).values(),
  ];
  return [
    ...lastOfEach("name", written),
    ...(named.length > 0
      ? lastOfEach("base64", named)
      : lastOfEach("base64", images).slice(-modelAgentLimits.replyImages)),
  ];
}

/** Returns an answer's attachments. A file that the room would refuse is left out with a notice, and the answer stands. */
export async function filesForReply(
  run: JobRun,
  text: string,
  outputs: Output[],
  briefed: Briefed,
  config: Config,
): Promise<Attachment[]> {
  const leaveOut = (key: string, cause: string): Promise<void> =>
    run.reportOutage(`file:${key}`, `A file is left out of ${run.job.agent}'s answer, because ${cause}.`);
  const files: Attachment[] = [];
  let left = sizes.jobAttachmentBytes;
  const wanted = [
    ...(await briefed.filesForReply(new Set(outputs.flatMap(({ capability }) => capability ?? [])))),
    ...chosenFiles(text, outputs).map((file) => ({ ...file, data: Buffer.from(file.base64, "base64") })),
  ];
  for (const { name, mediaType, data } of wanted) {
    if (data.length > Math.min(left, sizes.attachmentBytes)) {
      const limits = `${sizes.attachmentBytes / MIB} MiB for one file or ${sizes.jobAttachmentBytes / MIB} MiB for all`;
      await leaveOut("size", `it is over the limit of ${limits}`);
    } else if (holdsCredential(data.toString("latin1"), config)) await leaveOut("credential", "it holds a credential");
    else {
      left -= data.length;
      files.push({ name, mediaType, data });
    }
  }
  return files;
}
