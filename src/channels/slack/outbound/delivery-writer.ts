import { HOUR, SECOND } from "../../../kernel/clock.ts";
import { ignoreRefusal } from "../api/errors.ts";
import { uploadFile } from "../api/files.ts";
import type { SlackContext } from "../context.ts";
import type { SlackDelivery } from "./delivery-policy.ts";
import { type Post, partKey, postOnce, type RecordLater } from "./posts.ts";
import { type Content, withNote } from "./render.ts";

const METADATA_TYPE = "wardroom_message";

/** Slack finds no mentions in a message's text, and fetches none of its links, which could carry data out. */
const LITERAL = { parse: "none", link_names: false } as const;
const NO_PREVIEWS = { mrkdwn: false, unfurl_links: false, unfurl_media: false };

/** Where a delivery's messages go, and who they are from. */
export interface Placement {
  channel: string;
  thread?: string | undefined;
  /** The agent under whose name they are posted. Without it, they are the app's own. */
  agent?: string | undefined;
  /** They show something that an outsider may not read. */
  isInternal?: boolean;
}

interface Seen {
  ts?: string;
  user?: string;
  bot_id?: string;
  metadata?: { event_type?: string; event_payload?: object };
}

/** Replaces one of the app's messages. It may be repeated. */
export async function editMessage(
  { slack }: SlackContext,
  channel: string,
  ts: string,
  content: Content,
): Promise<void> {
  await slack.call((web) => web.chat.update({ channel, ts, ...content, ...LITERAL })).catch(ignoreRefusal);
}

/**
 * Deletes one of the app's messages. It may be repeated. Slack's documentation warns that a message under another name
 * may not be deletable, so one that is not is emptied.
 */
export async function deleteMessage({ slack }: SlackContext, channel: string, ts: string): Promise<void> {
  await slack
    .call((web) => web.chat.delete({ channel, ts }))
    .catch(async (error) => {
      if (error.reason === "message_not_found") return;
      ignoreRefusal(error);
      await slack.call((web) => web.chat.update({ channel, ts, ...withNote(undefined, "Removed."), ...LITERAL }));
    });
}

/** Makes the posts of one delivery. Each has a key that never changes, so a repeated delivery shows once. */
export class DeliveryWriter {
  constructor(
    private readonly context: SlackContext,
    private readonly delivery: SlackDelivery,
    private readonly placement: Placement,
  ) {}

  /** With `onFinish`, the last message is recorded in the commit that ends the delivery. */
  async postMessages(parts: Content[], onFinish?: RecordLater): Promise<void> {
    for (const [part, content] of parts.entries()) {
      const key = partKey(this.delivery.id, part);
      await this.#once(part, "message", {
        send: () => this.#postMessage(content, this.#markerOf(key)),
        find: (since) => this.findMessage(key, since),
        recordLater: part === parts.length - 1 ? onFinish : undefined,
      });
    }
  }

  /** Shows messages to one user. Slack keeps no record of them, so one whose outcome is unknown is not sent again. */
  async postEphemeral(user: string, parts: Content[]): Promise<void> {
    for (const [part, content] of parts.entries()) {
      const message = { ...this.#place(), user, ...content, ...LITERAL };
      await this.#once(part, "ephemeral", {
        send: () => this.context.slack.call((web) => web.chat.postEphemeral(message)).then(() => "sent"),
        find: async () => "unknown",
      });
    }
  }

  /** Shares a file. Slack shows a file under the app's own name. */
  async postFile(key: string, name: string, data: Buffer): Promise<void> {
    const { context } = this;
    const { channel: channel_id, thread } = this.placement;
    const id = await this.#once(`${key}:upload`, "upload", {
      send: () => uploadFile(context, name, data),
      find: async () => undefined,
    });
    const destination = thread ? { channel_id, thread_ts: thread } : { channel_id };
    await this.#once(key, "file", {
      async send() {
        await context.slack.call((web) =>
          web.files.completeUploadExternal({ files: [{ id, title: name }], ...destination }),
        );
        return id;
      },
      async find() {
        const { file } = (await context.slack.call((web) => web.files.info({ file: id })).catch(ignoreRefusal)) ?? {};
        return Object.values(file?.shares ?? {}).some((shares) => channel_id in shares) ? id : undefined;
      },
    });
  }

  #once(
    part: number | string,
    kind: Post["kind"],
    calls: Pick<Post, "send" | "find" | "recordLater">,
  ): Promise<string> {
    const { id, event } = this.delivery;
    const { channel, isInternal = false } = this.placement;
    // A file is withdrawn by its upload, whose id is known even if the outcome of sharing it is not.
    const internal = Number(isInternal && kind !== "file");
    return postOnce(this.context, { key: partKey(id, part), channel, kind, event, internal, ...calls });
  }

  /** The time keeps a delivery after a restore apart from an earlier one with the same id. */
  #markerOf(key: string): string {
    return `${key}@${this.delivery.at}`;
  }

  #place(): { channel: string } | { channel: string; thread_ts: string } {
    const { channel, thread } = this.placement;
    return thread ? { channel, thread_ts: thread } : { channel };
  }

  async #postMessage(content: Content, marker: string): Promise<string> {
    const { slack, settings } = this.context;
    const { agent } = this.placement;
    const icon = agent && Object.hasOwn(settings.icons, agent) ? settings.icons[agent] : undefined;
    const author = {
      ...(agent && { username: agent }),
      ...(icon && { [icon.startsWith(":") ? "icon_emoji" : "icon_url"]: icon }),
    };
    const metadata = { event_type: METADATA_TYPE, event_payload: { marker } };
    const message = { ...this.#place(), ...author, ...content, ...LITERAL, ...NO_PREVIEWS, metadata };
    return (await slack.call((web) => web.chat.postMessage(message))).ts ?? "";
  }

  /** Returns the `ts` of the message with this key, if Slack got it since this time. */
  async findMessage(key: string, since: number): Promise<string | undefined> {
    const marker = this.#markerOf(key);
    const { slack } = this.context;
    const { channel, thread } = this.placement;
    await slack.installation();
    // The margin is for a clock that differs from Slack's.
    const range = { channel, oldest: String(Math.floor((since - HOUR) / SECOND)), include_all_metadata: true };
    const pages = slack.pages<{ ok: boolean; messages?: Seen[] }>((web, at) =>
      thread
        ? web.conversations.replies({ ...range, ts: thread, ...at })
        : web.conversations.history({ ...range, ...at }),
    );
    for await (const { messages = [] } of pages) {
      const found = messages.find((it) => slack.isOwn(it) && Object(it.metadata?.event_payload).marker === marker);
      if (found) return found.ts;
    }
    return undefined;
  }
}
