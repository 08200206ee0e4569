import { SECOND } from "../../../kernel/clock.ts";
import { sizes } from "../../../kernel/config/limits.ts";
import { asWardroomError } from "../../../kernel/errors.ts";
import type { Attachment } from "../../../kernel/rooms/attachments.ts";
import { downloadFile } from "../api/files.ts";
import type { SlackFile } from "../api/payloads.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { findMessage } from "./inbox.ts";
import { type IncomingMessage, rootOf } from "./replies.ts";

export interface FetchedFiles {
  files: Attachment[];
  /** A sentence for each file that was left out. */
  problems: string[];
}

/**
 * Fetches a message's files, and those at the root of its thread that no agent has been given. Throws if it should be
 * tried again.
 */
export async function fetchFiles(context: SlackContext, incoming: IncomingMessage): Promise<FetchedFiles> {
  const { store, clock } = context.core;
  const { channel, message, at } = incoming;
  const root = rootOf(message);
  const atRoot: SlackFile[] = JSON.parse((root && (await findMessage(store, channel.id, root))?.files) || "[]");
  const fetched: FetchedFiles = { files: [], problems: [] };
  let bytes = 0;
  for (const { id, name } of [...(message.files ?? []), ...atRoot]) {
    const leftOut = `The file \`${(name ?? id).replace(/[`\p{Cc}]/gu, " ").slice(0, 200)}\` was left out.`;
    try {
      const file = await downloadFile(context, id);
      if (bytes + file.data.length > sizes.jobAttachmentBytes) {
        fetched.problems.push(`${leftOut} One message may have ${sizes.jobAttachmentBytes / 2 ** 20} MiB of files.`);
        continue;
      }
      bytes += file.data.length;
      fetched.files.push(file);
    } catch (thrown) {
      const { code, message: cause } = asWardroomError(thrown);
      const mayPass = code === "UNAVAILABLE" || code === "RATE_LIMITED";
      if (mayPass && clock.now() - at < slackLimits.fileSeconds * SECOND) throw thrown;
      fetched.problems.push(`${leftOut} ${cause}`);
    }
  }
  return fetched;
}
