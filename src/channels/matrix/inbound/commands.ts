import { MINUTE } from "../../../kernel/clock.ts";
import { agentNamed } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { mayAsk } from "../../../kernel/gate/policy.ts";
import { RateLimit } from "../../../kernel/gate/rates.ts";
import { timeZoneOf } from "../../../kernel/identity/time-zones.ts";
import type { Receipt } from "../../../kernel/jobs/results.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { membersOf } from "../../../kernel/rooms/rooms.ts";
import { query } from "../../../kernel/store/query.ts";
import { describeMoment, formatUsd } from "../../../kernel/wording.ts";
import { describeReceipt } from "../../bridge/message-text.ts";
import type { MatrixContext } from "../context.ts";
import { type Message, repliedTo } from "../homeserver/events.ts";
import { explainCeiling, exposureOf } from "../rooms/exposure.ts";
import { findMatrixRoom, joinedMembers, UNKNOWN_STATE } from "../rooms/rows.ts";
import { findSeenEventInRoom } from "../rooms/seen-events.ts";
import type { Command } from "./addressing.ts";
import { callerOf, handleOnce, type IncomingEvent } from "./incoming-event.ts";
import { roomIfListening } from "./messages.ts";
import { jobsOf } from "./reactions.ts";
import { replyTo } from "./replies.ts";

interface Budget {
  scope: string;
  unit: string;
  period: string;
  limit: number;
  left: number;
  resetsAt: string;
}

const lastJob = query((db, $: { room: string; asker: string }) =>
  db
    .selectFrom("jobs")
    .select("id")
    .where("room", "=", $.room)
    .where("asker", "=", $.asker)
    .orderBy("seq", "desc")
    .limit(1),
);

/**
 * Runs every command but `!ask`, which is handled as a message. The whole room sees a reply, so it holds only what
 * concerns that room.
 */
export class Commands {
  readonly #rate: RateLimit;

  constructor(private readonly context: MatrixContext) {
    this.#rate = new RateLimit(context.core, "commands", MINUTE);
  }

  async run(incoming: IncomingEvent<Message>, { name, subject }: Command): Promise<void> {
    const { context } = this;
    const { store, config } = context.core;
    const { event, sender } = incoming;
    if (!(await store.write((tx) => roomIfListening(context, tx, event)))) return handleOnce(context, incoming);
    const limit = config.current.limits.jobsPerMinutePerSender;
    if (this.#rate.take(sender.mxid, limit)) {
      throw new WardroomError("RATE_LIMITED", `${sender.mxid} may give ${limit} commands a minute. Try again shortly.`);
    }
    if (name === "forget") {
      await this.#call(incoming, "rooms_forget", { room: event.room_id, ...(subject && { agent: subject }) });
      return handleOnce(context, incoming);
    }
    const text = await (name === "agents"
      ? this.#agents(incoming)
      : name === "budget"
        ? this.#budget(incoming)
        : this.#receipt(incoming, subject));
    return handleOnce(context, incoming, (tx) => replyTo(tx, event, text));
  }

  async #call<T>(incoming: IncomingEvent, name: string, input: object): Promise<T> {
    const { result, approval } = await this.context.core.gate.call(callerOf(incoming), name, input);
    if (approval)
      throw new WardroomError("DENIED", `The policy requires an approval for ${name}, so it cannot run as a command.`);
    return result as T;
  }

  async #agents({ event: { room_id }, sender }: IncomingEvent): Promise<string> {
    const { store, config } = this.context.core;
    const lines = (await membersOf(store, room_id)).flatMap((handle) => {
      const agent = agentNamed(config.current, handle);
      const barred = mayAsk(sender.principal, handle, config.current) ? "" : " (you are not among its askers)";
      return agent ? [`- **${handle}**${agent.description ? `: ${agent.description}` : ""}${barred}`] : [];
    });
    const state = (await findMatrixRoom(store, room_id))?.state ?? UNKNOWN_STATE;
    const joined = (await joinedMembers(store, room_id)).map(({ mxid }) => mxid);
    return [
      lines.join("\n") || "No agent is in this room. Invite one.",
      "Mention an agent, or write `!ask AGENT TEXT`. There are also `!budget`, `!receipt` and `!forget`.",
      explainCeiling(exposureOf(this.context.settings, state, joined)),
    ].join("\n\n");
  }

  async #budget(incoming: IncomingEvent): Promise<string> {
    const { id } = incoming.sender.principal;
    const timeZone = timeZoneOf(incoming.sender.principal, this.context.core.config.current);
    const { budgets } = await this.#call<{ budgets: Budget[] }>(incoming, "budgets_list", {});
    const lines = budgets
      .filter(({ scope }) => scope === `person:${id}`)
      .map(({ unit, period, limit, left, resetsAt }) => {
        const amounts = unit === "usd" ? `${formatUsd(left)} of ${formatUsd(limit)}` : `${left} of ${limit} ${unit}`;
        return `${id} has ${amounts} left this ${period}, until ${describeMoment(resetsAt, timeZone)}.`;
      });
    return lines.join("\n") || `${id} has no budget of their own.`;
  }

  /** Returns the receipt of the job that is named or replied to, or else of the sender's last job. */
  async #receipt(incoming: IncomingEvent<Message>, named: string): Promise<string> {
    const { store } = this.context.core;
    const { event, sender } = incoming;
    const target = await findSeenEventInRoom(store, event.room_id, repliedTo(event));
    const id =
      named ||
      (target && (await jobsOf(store, target))[0]) ||
      (await store.get(lastJob, { room: event.room_id, asker: sender.principal.id }))?.id;
    if (!id || (await jobById(store, id))?.room !== event.room_id) {
      throw new WardroomError("NOT_FOUND", "There is no such job in this room. Reply to an answer with `!receipt`.");
    }
    return describeReceipt(id, await this.#call<Receipt>(incoming, "jobs_receipt", { id }));
  }
}
