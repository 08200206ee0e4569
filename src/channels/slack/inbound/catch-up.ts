import { DAY, MINUTE, SECOND } from "../../../kernel/clock.ts";
import { readMeta, writeMeta } from "../../../kernel/store/meta.ts";
import { ignoreRefusal, isAbsence } from "../api/errors.ts";
import { type Incoming, parseMessage } from "../api/payloads.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { findChannel, knownChannelIds } from "../rooms/channels.ts";
import { refreshChannel } from "../rooms/sync.ts";
import { listWorkspace } from "../rooms/users.ts";
import { CAUGHT_UP_TO } from "../tables.ts";

/** Each pass overlaps the one before by this much, because Slack's clock is not ours. */
const OVERLAP_MS = slackLimits.clockMinutes * MINUTE;

/**
 * Slack stops repeating an event after a few minutes. This reads the workspace's users, each of the app's conversations
 * and their recent messages again, so that a longer outage loses nothing.
 */
export class CatchUp {
  /** The pass under way. It survives a failure, so that a rate limit does not make it begin again. */
  #pass: { since: number; startedAt: number; channels: Set<string> } | undefined;

  constructor(
    private readonly context: SlackContext,
    private readonly receive: (events: Incoming[]) => Promise<void>,
  ) {}

  /** Makes the time of the first start the beginning, so that earlier messages are history. */
  async open(): Promise<void> {
    await this.context.core.store.write(async (tx) => {
      if (!(await readMeta(tx, CAUGHT_UP_TO))) await writeMeta(tx, CAUGHT_UP_TO, String(tx.now));
    });
  }

  async run(): Promise<void> {
    const { store } = this.context.core;
    this.#pass ??= await this.#plan();
    const { since, startedAt, channels } = this.#pass;
    for (const id of channels) {
      await this.#readChannel(id, since).catch((error) => isAbsence(error) || ignoreRefusal(error));
      channels.delete(id);
    }
    await store.write((tx) => writeMeta(tx, CAUGHT_UP_TO, String(Math.max(since, startedAt - OVERLAP_MS))));
    this.#pass = undefined;
  }

  async #plan() {
    const { core, slack } = this.context;
    const startedAt = core.clock.now();
    const since = Math.max(Number(await readMeta(core.store, CAUGHT_UP_TO)), startedAt - slackLimits.historyDays * DAY);
    await listWorkspace(this.context);
    const channels = new Set<string>();
    for (const id of await knownChannelIds(core.store))
      if ((await findChannel(core.store, id))?.state.joined) channels.add(id);
    const filter = { types: "public_channel,private_channel,mpim,im", exclude_archived: true };
    for await (const page of slack.pages((web, at) => web.conversations.list({ ...filter, ...at }))) {
      for (const { id, is_member, is_im, is_mpim } of page.channels ?? [])
        if (id && (is_member || is_im || is_mpim)) channels.add(id);
    }
    return { since, startedAt, channels };
  }

  async #readChannel(channel: string, sinceMs: number): Promise<void> {
    const { context } = this;
    const { slack } = context;
    const isDirect = (await findChannel(context.core.store, channel))?.state.directWith;
    if (!isDirect && !(await refreshChannel(context, channel)).state.joined) return;
    let since = Math.floor(sinceMs / SECOND);
    const messages: { ts?: string }[] = [];
    const threads: string[] = [];
    // The first page is read whole, because a message from before the gap can have replies from within it.
    for await (const page of slack.pages((web, at) => web.conversations.history({ channel, ...at }))) {
      for (const message of page.messages ?? []) {
        const { ts = "", subtype, reply_count, latest_reply } = message;
        // What was said before the app joined was not said to it.
        if (subtype?.endsWith("_join") && slack.isOwn(message)) since = Math.max(since, Number(ts));
        if (reply_count && !(Number(latest_reply) < since)) threads.push(ts);
        messages.push(message);
      }
      if (Number(messages.at(-1)?.ts) < since) break;
    }
    for (const ts of threads) {
      const thread = { channel, ts, oldest: String(since) };
      for await (const page of slack.pages((web, at) => web.conversations.replies({ ...thread, ...at })))
        messages.push(...(page.messages ?? []));
    }
    const recent = messages.filter(({ ts }) => Number(ts) >= since).sort((a, b) => Number(a.ts) - Number(b.ts));
    await this.receive(recent.flatMap((message) => parseMessage(channel, message) ?? []));
  }
}
