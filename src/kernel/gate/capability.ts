import { z } from "zod";
import type { ApprovalRequirement } from "../approvals/rows.ts";
import type { Classification } from "../config/fields.ts";
import { describeProblem, issueMessage, problemsOf } from "../config/problems.ts";
import { WardroomError } from "../errors.ts";
import type { Footprint } from "../store/locks.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import type { Caller, JobScope } from "./caller.ts";
import type { Provenance } from "./provenance.ts";

export type Input = Record<string, unknown>;

export interface JsonSchema {
  properties?: Record<string, unknown>;
  required?: string[];
  [keyword: string]: unknown;
}

/**
 * Who has a capability without a rule.
 * - `members`: every person and agent.
 * - `people`: every person; an agent needs a rule.
 * - `rules`: nobody.
 * - `grantees`: agents that have `grantable` rules, and admins themselves. No rule gives these to anyone else.
 * - `inPerson`, `admins`: people and admins themselves. No rule gives these to an agent or a model token.
 */
type Access = "members" | "people" | "rules" | "grantees" | "inPerson" | "admins";

export interface Progress {
  progress: number;
  total?: number | undefined;
  message?: string | undefined;
}

/** A file that a door has streamed into the store. */
export interface Upload {
  id: string;
  size: number;
  sha256: string;
  /** Why its bytes were dropped instead of stored. */
  refusal?: WardroomError | undefined;
}

/** How a door moves a file's bytes. */
export interface Transfer {
  /** The file to add, in place of base64 in the input. */
  upload?: Upload;
  /** The door streams the file that the result names, so the result leaves out its bytes. */
  download?: true;
  /** Waits until there is room in memory for a result of this size. The door keeps it until the result is sent. */
  reserve?(bytes: number): Promise<void>;
}

/** What a handler knows of the call. */
export interface Call {
  caller: Caller;
  /** The highest classification that may be returned. */
  ceiling: Classification;
  /** The provenance of this call's input. The handler must store it with whatever it stores. */
  provenance: Provenance;
  /** Declares that the result holds words with this provenance, which the calling job then collects. */
  read(provenance: Provenance): void;
  /**
   * For a `run` handler: stores its changes in the commit that records its result. Nothing is stored if the handler
   * throws, or if its job has ended or passed to another worker. It has the lock of its job's room.
   * `storedBytes` count towards the asker's daily storage, and it throws if they do not fit.
   */
  commitWithResult(unit: (tx: Tx) => Promise<void>, storedBytes: number): void;
  signal: AbortSignal | undefined;
  /** In a job: the calls that a model chose together have the same turn. */
  turn?: string | undefined;
  progress: ((progress: Progress) => void) | undefined;
  /** A handler calls this after a wait. It throws if the caller has since disconnected or lost its credential. */
  confirm?: (() => Promise<unknown>) | undefined;
  transfer?: Transfer | undefined;
  /** W3C trace context, to pass on to whatever the handler calls. */
  traceparent?: string | undefined;
}

/** A capability that stands for something on an MCP server. Its result is that server's MCP result. */
export interface Upstream {
  server: string;
  /** The server's address or command, which can hold a secret. Pointing it elsewhere ends its standing permissions. */
  location: string;
  kind: "tool" | "prompt" | "resources";
  /** As the server lists it. */
  definition: Record<string, unknown>;
}

/** The names of whom or what a call acts on. */
type Subject = string | string[] | undefined;

/** The subject of an act that concerns everyone. It cannot be anyone's handle. */
export const wholeInstallation = (): string => "(installation)";

interface Traits<In> {
  name: string;
  summary: string;
  effect: "read" | "write";
  access: Access;
  /** Narrows `access`. It may look only at the caller's kind, an agent's configuration and whether there is a job. */
  only?(caller: Caller): boolean;
  classification?: Classification;
  /**
   * The web app calls it automatically all day, and it carries no text. Only a session's first call in an hour is
   * audited.
   */
  ambient?: boolean;
  /**
   * Returns whom or what the call acts on, which the audit records for good. Every write that an admin can make on
   * others needs it. Return names and ids, never text, and look up an id that could be a pasted secret.
   */
  subject?(input: In, caller: Caller, reader: Reader): Subject | Promise<Subject>;
  /** A read whose arguments can reach the outside world. */
  openWorld?: boolean;
  /** It acts on the asker's own account, so nobody else could have asked for it. */
  personal?: boolean;
  /** A job's room may read what this personal capability returned. By default only the asker may. */
  shareResults?: boolean | undefined;
  /** The name of the untrusted source that its results come from, if any. */
  source?: string | undefined;
  upstream?: Upstream;
  /** Returns why it cannot be used now, if it cannot. */
  unavailable?(): string | undefined;
  /** Returns whether this write keeps the job's voices with what it stores. Such a write needs no check of voices. */
  contained?(input: In, job: JobScope): boolean;
  /** A write whose `run` handler makes all its changes with `commitWithResult`. After a crash it can safely run again. */
  atomic?: boolean;
  /** What a `commit` handler touches. Without this, it locks the whole of a PostgreSQL database while it runs. */
  footprint?(input: In, caller: Caller): Footprint;
  /** The part of validation that may take a while, and so must not block. Rejects with INVALID_INPUT. */
  check?(input: In, caller: Caller): Promise<void>;
  /** Runs before any approval is asked for or spent, and throws if the call cannot go ahead for this caller. */
  prepare?(call: Call, input: In): Promise<void>;
  /** Why a call that the rules allow still needs an approval. */
  approvalReason?: string | undefined;
  /** Makes every call need an approval, whatever the rules say. Throws to refuse the call before anyone is asked. */
  alwaysAsk?(input: In, call: Call): Promise<ApprovalRequirement>;
}

/** `commit` is for an effect that lies wholly in the store: it and its audit records are one transaction. */
type Handler<In, Out> =
  | { run(input: In, call: Call): Promise<Out> | Out; commit?: never }
  | { commit(input: In, call: Call, tx: Tx): Promise<Out>; run?: never };

export type Capability = Traits<Input> &
  Handler<Input, unknown> & {
    /** The JSON Schema of the input. */
    schema(): JsonSchema;
    /** Throws INVALID_INPUT. */
    parse(input: Input, upload?: Upload): Input;
    /** Describes the result, which is not parsed at run time. A tool server's capabilities have none. */
    result?: z.ZodType | undefined;
  };

/** A capability whose type still holds its name, effect, input and result. The client's types are derived from these. */
export type TypedCapability<Name, Effect, In, Out> = Capability & {
  name: Name;
  effect: Effect;
  /** Exists only in the type. */
  signature?: { input: In; result: Out };
};

// biome-ignore lint/suspicious/noConfusingVoidType: a handler with no return statement must fit.
type Returned<Out> = Record<string, never> extends Out ? Out | void : Out;

/**
 * A declaration is all that a capability needs to get its route, MCP tool, command, policy, audit, client types and docs.
 * Let the compiler infer the return type of a function that returns declarations: `Capability[]` would erase their types.
 */
export function defineCapability<
  const Name extends string,
  const Effect extends Capability["effect"],
  In extends z.ZodObject,
  Out extends z.ZodType,
>(
  declaration: Traits<z.output<In>> &
    Handler<z.output<In>, NoInfer<Returned<z.output<Out>>>> & { name: Name; effect: Effect; input: In; result: Out },
): TypedCapability<Name, Effect, z.input<In>, z.output<Out>> {
  const strict = declaration.input.strict();
  let schema: JsonSchema | undefined;
  return {
    ...(declaration as Traits<Input> & Handler<Input, unknown> & { name: Name; effect: Effect }),
    schema() {
      if (!schema) {
        const { $schema: _, ...rest } = z.toJSONSchema(strict, { io: "input", override: portable });
        schema = rest;
      }
      return schema;
    },
    parse(input) {
      const parsed = strict.safeParse(input, { error: issueMessage });
      if (parsed.success) return parsed.data;
      const problems = problemsOf(parsed.error.issues.slice(0, 5)).slice(0, 5);
      throw new WardroomError("INVALID_INPUT", problems.map((it) => describeProblem(it, "The input")).join("; "));
    },
  };
}

/** Python's regular expressions have no Unicode classes, so its clients would fail on the whole schema. */
function portable({ jsonSchema }: { jsonSchema: JsonSchema }): void {
  if (/\\p\{/i.test(String(jsonSchema.pattern))) delete jsonSchema.pattern;
}
