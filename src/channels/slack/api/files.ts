import { SECOND } from "../../../kernel/clock.ts";
import { sizes } from "../../../kernel/config/limits.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { bodyWithin } from "../../../kernel/outbound/body.ts";
import { fetchOutside } from "../../../kernel/outbound/fetch.ts";
import type { Attachment } from "../../../kernel/rooms/attachments.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { asSlackError } from "./client.ts";
import { SlackError } from "./errors.ts";

const tooLarge = (): WardroomError =>
  new WardroomError("TOO_LARGE", `It is over the limit of ${sizes.attachmentBytes / 2 ** 20} MiB.`);

export async function downloadFile(context: SlackContext, id: string): Promise<Attachment> {
  const { file } = await context.slack.call((web) => web.files.info({ file: id }));
  const { url_private, is_external, size = 0, name = "file", mimetype = "application/octet-stream" } = file ?? {};
  if (!url_private || is_external) throw new WardroomError("DENIED", "Slack holds only a link to it.");
  if (size > sizes.attachmentBytes) throw tooLarge();
  const headers = { authorization: `Bearer ${context.settings.botToken}` };
  const { body } = await transfer(context, url_private, { headers });
  const data = await bodyWithin(body, sizes.attachmentBytes).catch((error) => Promise.reject(asSlackError(error)));
  if (!data) throw tooLarge();
  return { name, mediaType: mimetype, data };
}

/** Returns the new file's id. Nobody sees the file until the upload is completed. */
export async function uploadFile(context: SlackContext, filename: string, data: Buffer): Promise<string> {
  const { upload_url = "", file_id = "" } = await context.slack.call((web) =>
    web.files.getUploadURLExternal({ filename, length: data.length }),
  );
  await (await transfer(context, upload_url, { method: "POST", body: new Uint8Array(data) })).body?.cancel();
  return file_id;
}

/** A file's address comes from a response, so the token and the file go there only if it is one of Slack's own. */
async function transfer({ settings }: SlackContext, address: string, init: RequestInit): Promise<Response> {
  const [api, url] = [new URL(settings.apiUrl), URL.parse(address)];
  const isSlacks = url?.origin === api.origin || (url?.protocol === "https:" && url.host.endsWith(`.${api.host}`));
  if (!isSlacks) throw new SlackError("DENIED", "Its address is not one of Slack's.", undefined);
  const signal = AbortSignal.timeout(slackLimits.fileSeconds * SECOND);
  const response = await fetchOutside(address, { ...init, signal, redirect: "manual" }).catch((error) => {
    throw asSlackError(error);
  });
  if (response.ok) return response;
  await response.body?.cancel();
  const code = response.status === 429 || response.status >= 500 ? "UNAVAILABLE" : "DENIED";
  throw new SlackError(code, `Slack answered HTTP ${response.status}.`, undefined);
}
