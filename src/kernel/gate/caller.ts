import type { Classification } from "../config/fields.ts";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { isHuman, isOutsider, type Principal } from "../identity/principals.ts";
import type { Footprint } from "../store/locks.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { Tx } from "../store/transaction.ts";
import { OUTSIDER_CEILING, type Provenance, untrustedVoice } from "./provenance.ts";

/** The ways in which a call can arrive, as the audit names them. A feature with a door of its own adds it here. */
export interface Doors {
  /** A person who is signed in to the web app. */
  session: true;
  api: true;
  /** A model that holds a person's or an agent's token. */
  model: true;
  job: true;
  operator: true;
}

/** Who is calling. A door works this out from the credential alone. */
export interface Caller {
  principal: Principal;
  via: keyof Doors;
  /** Set by a door other than `session` whose calls are a person's own clicks. */
  clicked?: true;
  job?: JobScope;
  /** The id of the bearer token, outside a job. */
  tokenId?: string;
  /** The id of the OAuth consent, for an MCP client that signed in that way. */
  consent?: string | null | undefined;
  /** When its session began. */
  signedInAt?: number | undefined;
}

/** One thing that a job does, as its receipt shows it. */
export interface StepInfo {
  /** It is unique in the job, and stays the same after a restart. */
  key: string;
  kind: "model" | "tool" | "remote";
  name: string;
  /** It must never be sent twice. */
  once: boolean;
  /** Its result is stored, so that a resumed job need not repeat it. */
  keep: boolean;
  /** Why it ran unasked: an `unattended` rule's name, a standing permission's id, or the words that the asker typed. */
  waiver?: string | undefined;
}

/** What a model call used. Its cost is in billionths of a dollar. */
export interface Usage {
  input: number;
  output: number;
  cost: number | null;
}

/** A write that is about to begin in a job. */
export interface TokenWrite {
  step: StepInfo;
  input: unknown;
  /** Its effect stays within the job's own room. */
  isContained: boolean;
}

/**
 * Thrown when nothing ran because the asker must first connect an account. A job tells them, waits, and then calls
 * again.
 */
export class ConnectionRequired extends WardroomError {
  constructor(message: string) {
    super("DENIED", message);
  }
}

export type ResultOrError<T = unknown> = { result: T; error?: never } | { error: WardroomError; result?: never };

/** What the gate knows of the job behind a call, and how it records that job's steps. */
export interface JobScope {
  id: string;
  room: string;
  thread: number | null;
  asker: Principal;
  depth: number;
  /** The job at the top of this job's tree, whose budget it shares. */
  root: string;
  /** The lowest of the ceilings of its room, its agent and its model. */
  ceiling: Classification;
  provenance: Provenance;
  /** Untrusted sources that the asker told it to do without. */
  without: string[];
  /** Its agent is not in its room. It was asked by another agent, and may read only what it was given. */
  isGuest?: boolean;
  /** What storing this step touches. */
  footprint(step: StepInfo): Footprint;
  /** Returns whether this scope may still act for the job. */
  isHeld(tx: Tx): Promise<boolean>;
  /** Returns whether the job has ever asked for an approval. */
  hasAsked(tx: Tx): Promise<boolean>;
  /** Returns the stored result if this write repeats one that the job already made. May change the step's key. */
  replayWrite?(tx: Tx, write: TokenWrite): Promise<{ result: unknown } | undefined>;
  /** Stores a step's intent. Throws if the job has ended, has no steps left, or has passed to another worker. */
  begin(tx: Tx, step: StepInfo): Promise<void>;
  end(tx: Tx, step: StepInfo, outcome: string, ending: ResultOrError, read: Provenance, usage?: Usage): Promise<void>;
  /** Tells the room that the job waits for this approval. Throws if the job may not request another. */
  suspended(tx: Tx, approval: ApprovalRow): Promise<void>;
  /** If the job may request no more approvals until some are decided, returns one of those. */
  approvalAhead(tx: Tx): Promise<ApprovalRow | undefined>;
  /** Returns the words that its asker typed. */
  askerWords?(): Promise<string[]>;
  /** The results of its steps that this server has at hand, by key. */
  results?: ReadonlyMap<string, { result?: unknown; error?: unknown; source?: string | undefined }>;
}

/** Returns the person who asked for the job, or the caller itself outside a job. */
export function askerOf(caller: Caller): Principal {
  return caller.job?.asker ?? caller.principal;
}

export function isClick({ via, clicked }: Caller): boolean {
  return via === "session" || clicked === true;
}

/** Returns whether a person is acting, by hand or with a script of their own, as opposed to a model or a program. */
export function inPerson({ principal, via }: Caller): boolean {
  return (isHuman(principal) || principal.kind === "operator") && via !== "model";
}

export function ceilingOf(caller: Caller, config: Config): Classification {
  if (isOutsider(caller.principal)) return OUTSIDER_CEILING;
  if (inPerson(caller)) return "restricted";
  return caller.job?.ceiling ?? agentNamed(config, caller.principal.id)?.ceiling ?? config.people.ceiling;
}

/** Returns the provenance of the caller's own words. */
export function provenanceOf(caller: Caller, config: Config): Provenance {
  if (caller.job) return caller.job.provenance;
  const { id, kind, origin } = caller.principal;
  if (origin) return { voices: [untrustedVoice(id)], level: "public" };
  if (inPerson(caller)) return { voices: [id], level: "public" };
  if (agentNamed(config, id)?.trusted) return { voices: [], level: "public" };
  return { voices: [untrustedVoice(kind === "agent" ? `@${id}` : `${id}'s model client`)], level: "public" };
}
