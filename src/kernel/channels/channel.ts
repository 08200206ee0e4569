import type { BudgetConfig } from "../config/budgets.ts";
import type { Config } from "../config/schema.ts";
import type { WardroomError } from "../errors.ts";
import type { ExternalKind } from "../store/schema/identity.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import type { Reader } from "../store/transaction.ts";

/**
 * Connects rooms to another system. A channel authenticates its own senders, posts for them with `postMessage`, and
 * tells the kernel who they are through this interface.
 *
 * To say who can read a room, a channel adds its senders as members and keeps the room's `ceiling` and `open` up to
 * date. The kernel counts those members in the room's audience, and lowers the ceiling if one of them has an `origin`.
 */
export interface Channel {
  name: string;
  /** Describes the sender with this external id, if the id is one of this channel's. See `isExternalId`. */
  findSender?(id: string, config: Config): ExternalSender | undefined;
  /** Senders that the configuration lists under a handle of their own. */
  accounts?: ChannelAccounts;
  /** Returns the most tokens that this job and its relatives may use, if their sender set a cap through this channel. */
  taskTokenCap?(reader: Reader, job: TaskJob, config: Config): Promise<number | undefined>;
  /** Returns what cannot be changed in Wardroom for this room, if the room is one of this channel's. */
  roomRestrictions?(
    reader: Reader,
    room: RoomRow,
  ): Promise<RoomRestrictions | undefined> | RoomRestrictions | undefined;
  /** Returns whether people read this room in the other system, where they see nothing but its messages and notices. */
  showsRoom?(room: string): boolean;
  /** How its messages leave, if it sends any. It queues them in an `Outbox`, and sends them with an `OutboxSender`. */
  delivery?: DeliveryPolicy<unknown>;
}

/** A sender who has no account as a person or an agent. It is never an admin, and no rule gives it a tool. */
export interface ExternalSender {
  kind: ExternalKind;
  /** A human has the capabilities that every person has without a rule, and can be an approver. A program has neither. */
  human: boolean;
  /**
   * Where the sender is, if that is outside the organisation. An outsider's words are untrusted, it reads nothing above
   * `OUTSIDER_CEILING`, and it asks only the agents that list it.
   */
  origin: string | undefined;
}

export interface ChannelAccounts {
  /** What all of these accounts are. Its `kind` is stored with each handle, and is shown in messages. */
  sender: ExternalSender;
  /** The configuration key that lists the accounts. */
  configKey: string;
  /** Returns the accounts by handle. One that leaves the configuration can no longer act. */
  configured(config: Config): Record<string, { budget?: BudgetConfig | undefined }>;
  /** Returns whether this account may ask this agent. It takes the place of the agent's `askers`. */
  mayAsk(handle: string, agent: string, config: Config): boolean;
  /** Returns how many tokens of this account's budget its open tasks may still spend. */
  promisedTokens?(reader: Reader, handle: string): Promise<number>;
}

/** What a channel needs of a job to find the task that began it. `root` is the first job of its tree. */
export interface TaskJob {
  root: string;
  depth: number;
  thread: number | null;
  asker: { id: string };
}

/** Each field is the message with which such a change is refused. */
export interface RoomRestrictions {
  /** Members cannot be added or removed. */
  members?: string;
  /** Messages cannot be edited, deleted or reacted to. */
  messages?: string;
  /** Its ceiling cannot be changed by hand. */
  ceiling?: string;
}

/** One thing that a channel has to send. */
export interface Delivery<Payload> {
  /** Chosen by the channel. It is the same on every server and after a restart, so that nothing is queued twice. */
  id: string;
  /** A room or an address in the other system. The deliveries to one destination are sent in order. */
  destination: string;
  /** Any JSON. Refer to a room's text by id, so that deleting a message leaves no copy here. */
  payload: Payload;
  /** The room event that it shows. The delivery is remembered for as long as that event exists. */
  event: number | null;
  /** The id that the other system gave to it. */
  remoteId: string | null;
  claimedUntil: number | null;
  /** When it was queued. */
  at: number;
}

export interface DeliveryPolicy<Payload> {
  /** The other system's name, for the log. */
  service: string;
  /** How many destinations one server sends to at once. */
  concurrency: number;
  /**
   * Set this unless the other system ignores a repeated send. A server then claims each delivery for this long, which
   * must be longer than an attempt can take. If it dies meanwhile, the attempt fails with an error that is `inDoubt`.
   */
  claimMs?: number;
  /** How long a delivery's id is remembered. */
  rememberMs: number;
  /** Returns the least time to wait before another attempt, or undefined to give up. Backoff may make it longer. */
  retryAfter(failure: DeliveryFailure<Payload>): number | undefined;
}

export interface DeliveryFailure<Payload> {
  delivery: Delivery<Payload>;
  error: WardroomError;
  /** The time since the delivery was queued. */
  ageMs: number;
  /** How often this server has tried it. */
  attempts: number;
  /** The time since this server first got this same error for it. */
  failingMs: number;
}

/** An external id begins with `@`, which no handle can. Its sender has no stored account. */
export function isExternalId(id: string): boolean {
  return id.startsWith("@");
}

export function findExternalSender(config: Config, id: string): ExternalSender | undefined {
  for (const channel of config.channels) {
    const sender = channel.findSender?.(id, config);
    if (sender) return sender;
  }
  return undefined;
}

export function accountsOfKind(config: Config, kind: string): ChannelAccounts | undefined {
  return config.channels.find(({ accounts }) => accounts?.sender.kind === kind)?.accounts;
}

/** Returns why a channel forbids this kind of change to the room, if one does. */
export async function restrictionOn(
  reader: Reader,
  config: Config,
  room: RoomRow,
  change: keyof RoomRestrictions,
): Promise<string | undefined> {
  for (const channel of config.channels) {
    const restriction = (await channel.roomRestrictions?.(reader, room))?.[change];
    if (restriction) return restriction;
  }
  return undefined;
}
