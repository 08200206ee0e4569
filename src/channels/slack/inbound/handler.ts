import { DAY, SECOND } from "../../../kernel/clock.ts";
import { agentNamed } from "../../../kernel/config/schema.ts";
import { asWardroomError } from "../../../kernel/errors.ts";
import { mayAsk } from "../../../kernel/gate/policy.ts";
import { eventById, SERVER } from "../../../kernel/rooms/events.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { editCopy, removeCopy } from "../../bridge/copies.ts";
import { SlackError } from "../api/errors.ts";
import type { Message } from "../api/payloads.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { findChannel, type SlackChannel } from "../rooms/channels.ts";
import { refreshChannel, syncAllRooms } from "../rooms/sync.ts";
import {
  accountsOf,
  fetchUser,
  isStored,
  requireListedWorkspace,
  type Sender,
  senderOf,
  userRowOf,
} from "../rooms/users.ts";
import { handleClick } from "./clicks.ts";
import { runCommand } from "./commands.ts";
import { fetchFiles } from "./files.ts";
import { findMessage, markDeleted, type Received, waitingIn } from "./inbox.ts";
import { canAsk, postIncomingMessage, questionAwaiting } from "./messages.ts";
import { auditEvent, handleOnce, handleThroughGate } from "./once.ts";
import { type IncomingMessage, replyToClick, replyWithRefusal, rootOf } from "./replies.ts";
import { type Addressed, addressOf, mentionedUsers, quotationIn, toMarkdown } from "./text.ts";

type Of<Kind> = Extract<Received, { kind: Kind }>;

/** Handles the events that wait in a lane, once each and in order. Throws if the rest must be tried again. */
export async function handleLane(context: SlackContext, lane: string): Promise<void> {
  const events = await waitingIn(context.core.store, lane);
  if (events.length === 0) return;
  await requireListedWorkspace(context);
  await new Batch(context, events).handle();
  return handleLane(context, lane);
}

/** Events of one lane. Plain messages are queued together and share a commit. Any other event waits for those before it. */
class Batch {
  readonly #senders = new Map<string, Sender>();
  /** The units under way. Each resolves to the error that must stop the lane, if there is one. */
  readonly #queued: Promise<unknown>[] = [];
  #channel: SlackChannel | undefined;
  #isChannelFresh = false;

  constructor(
    private readonly context: SlackContext,
    private readonly events: Received[],
  ) {}

  async handle(): Promise<void> {
    for (const event of this.events) await this.#handleOne(event).catch((error) => this.#reportFailure(event, error));
    await this.#settle();
  }

  async #handleOne(event: Received): Promise<void> {
    const { context } = this;
    if (event.kind === "message") return this.#handleMessage(event);
    await this.#settle();
    switch (event.kind) {
      case "click":
        return handleClick(context, event);
      case "user":
        return this.#handleUserChange(event);
      case "channel":
        await this.#channelOf(event.channel, { fresh: true });
        return handleOnce(context, event.id);
      case "edit":
        return this.#handleEdit(event);
      case "deletion":
        return this.#handleDeletion(event);
    }
  }

  async #handleMessage({ id, at, channel: channelId, message }: Of<"message">): Promise<void> {
    const { context } = this;
    const { store, config } = context.core;
    const isHistory = Number(message.ts) * SECOND < at - slackLimits.historyDays * DAY;
    if (isHistory || context.slack.isOwn(message)) return this.#queue(handleOnce(context, id));
    const channel = await this.#channelOf(channelId, { member: message.bot_id ? undefined : message.user });
    if (!channel.state.joined) return this.#queue(handleOnce(context, id));

    const incoming: IncomingMessage = { id, at, channel, message, sender: await this.#senderOf(message) };
    const addressed = await this.#addressOf(incoming);
    const { principal, denial } = incoming.sender;
    const asks = addressed.isForApp || addressed.agents.length > 0;
    if (denial) {
      // An unlisted sender's message is not stored. They are told why only if they addressed an agent.
      const deny = (tx: Tx): Promise<void> => {
        auditEvent(context, tx, incoming, "rooms_say", "denied");
        return replyWithRefusal(context, tx, incoming, denial);
      };
      return this.#queue(handleOnce(context, id, asks ? deny : undefined));
    }

    const mayHaveFiles = message.files !== undefined || (asks && rootOf(message) !== undefined);
    if (addressed.command || mayHaveFiles) await this.#settle();
    const refuse = (error: unknown): Promise<void> => this.#refuse(incoming, error);
    if (addressed.command) return runCommand(context, incoming, addressed.command).catch(refuse);
    // A file is fetched only when an agent is to read it.
    const reachesAgent = addressed.isForApp || addressed.agents.some((it) => mayAsk(principal, it, config.current));
    const wantsFiles = mayHaveFiles && (reachesAgent || (await questionAwaiting(store, incoming)));
    const fetched = wantsFiles ? await fetchFiles(context, incoming) : undefined;
    const storedBytes = (fetched?.files ?? []).reduce(
      (sum, { data }) => sum + data.length,
      Buffer.byteLength(message.text),
    );
    const post = (tx: Tx): Promise<void> => postIncomingMessage(context, tx, incoming, addressed, fetched);
    this.#queue(handleThroughGate(context, incoming, { name: "rooms_say", storedBytes }, post).catch(refuse));
  }

  async #addressOf(incoming: IncomingMessage): Promise<Addressed> {
    const { config } = this.context.core;
    const text = await this.#markdownOf(incoming.message);
    if (!canAsk(incoming)) return { text, agents: [], isForApp: false };
    const isAgent = (name: string): boolean => agentNamed(config.current, name) !== undefined;
    return addressOf(text, incoming.channel.state.directWith !== undefined, isAgent);
  }

  async #markdownOf({ text }: Message): Promise<string> {
    const { context } = this;
    const { user: own } = await context.slack.installation();
    const others = mentionedUsers(text).filter((user) => user !== own);
    const accounts = others.length > 0 ? await accountsOf(context, context.core.store, others) : [];
    return toMarkdown(text, new Map([...accounts.map(({ id, handle }) => [id, handle ?? id] as const), [own, SERVER]]));
  }

  async #handleEdit({ id, channel, message }: Of<"edit">): Promise<void> {
    const { context } = this;
    const { store } = context.core;
    const original = await findMessage(store, channel, message.ts);
    // Slack also reports a new preview or reply as a change. Only an edit has `edited`.
    if (!original?.event || !original.sender || !message.edited) return handleOnce(context, id);
    const sender = await senderOf(context, original.sender);
    if (sender.denial) return handleOnce(context, id);
    // The copy keeps its voices, so a person's edit cannot bring in someone else's words.
    const text = (await this.#markdownOf(message)) + (message.bot_id ? quotationIn(message) : "");
    const action = { name: "rooms_edit", storedBytes: Buffer.byteLength(text) };
    return handleThroughGate(context, { id, sender }, action, async (tx) => {
      const copy = await eventById(tx, original.event ?? 0);
      if (copy) await editCopy(tx, copy, text.trim());
    });
  }

  /** A deletion bypasses the gate's rate limit, because a message that its sender removed must not stay. */
  async #handleDeletion({ id, channel, ts }: Of<"deletion">): Promise<void> {
    const { context } = this;
    const original = await findMessage(context.core.store, channel, ts);
    const sender = original?.sender ? await senderOf(context, original.sender) : undefined;
    return handleOnce(context, id, async (tx) => {
      await markDeleted(tx, channel, ts);
      const copy = original?.event ? await eventById(tx, original.event) : undefined;
      if (!copy || !sender) return;
      await removeCopy(context.jobs, tx, copy, copy.sender);
      auditEvent(context, tx, { id, sender }, "rooms_delete", "ok");
    });
  }

  /** Most such events change only a status or a picture. Events can come out of order, so Slack is asked about the rest. */
  async #handleUserChange({ id, user, profile }: Of<"user">): Promise<void> {
    const { context } = this;
    const { store } = context.core;
    if (!profile || !(await isStored(store, userRowOf(profile, await context.slack.installation())))) {
      await store.write(await fetchUser(context, user));
      await syncAllRooms(context);
    }
    return handleOnce(context, id);
  }

  /** Returns the conversation. Slack is asked, at most once for the batch, if it is unknown or lacks this `member`. */
  async #channelOf(id: string, { fresh = false, member }: { fresh?: boolean; member?: string | undefined }) {
    const channel = this.#channel ?? (await findChannel(this.context.core.store, id));
    const { joined, directWith, members } = channel?.state ?? {};
    const isCurrent = !fresh && joined && (!member || directWith || members?.includes(member));
    if (channel && (isCurrent || this.#isChannelFresh)) this.#channel = channel;
    else [this.#channel, this.#isChannelFresh] = [await refreshChannel(this.context, id), true];
    return this.#channel;
  }

  async #senderOf({ user, bot_id }: Message): Promise<Sender> {
    const id = user ?? bot_id ?? "";
    const sender = this.#senders.get(id) ?? (await senderOf(this.context, id));
    this.#senders.set(id, sender);
    return sender;
  }

  #queue(unit: Promise<void>): void {
    this.#queued.push(unit.catch((error) => error));
  }

  async #settle(): Promise<void> {
    const failure = (await Promise.all(this.#queued.splice(0))).find(Boolean);
    if (failure) throw failure;
  }

  /** Tells the sender why their message was refused. */
  async #refuse(incoming: IncomingMessage, thrown: unknown): Promise<void> {
    const reason = this.#reasonToGiveUp(thrown);
    await handleOnce(this.context, incoming.id, (tx) => replyWithRefusal(this.context, tx, incoming, reason));
  }

  /** Gives up an event that another attempt would not help, so that it does not hold up its lane. */
  async #reportFailure(event: Received, thrown: unknown): Promise<void> {
    const reason = this.#reasonToGiveUp(thrown);
    if (event.kind !== "click")
      this.context.core.log.warn({ event: event.id }, `A Slack event was given up. ${reason}`);
    await handleOnce(this.context, event.id, (tx) => event.kind === "click" && replyToClick(tx, event, reason));
  }

  /** Throws instead if the store is down or Slack is, because the event then waits in the inbox. */
  #reasonToGiveUp(thrown: unknown): string {
    const error = asWardroomError(thrown);
    if (error.code === "UNAVAILABLE" || (error instanceof SlackError && error.code === "RATE_LIMITED")) throw error;
    if (error.code === "INTERNAL")
      this.context.core.log.error({ err: error.cause }, "A Slack event could not be handled.");
    return error.message;
  }
}
