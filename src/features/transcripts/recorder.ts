import { isDeepStrictEqual } from "node:util";
import { sql } from "kysely";
import { outputOf } from "../../executors/model/results.ts";
import { approvalsOfJob } from "../../kernel/approvals/rows.ts";
import { BILLION } from "../../kernel/budgets/usage.ts";
import type { StepInfo } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { type Provenance, withoutMessageIds } from "../../kernel/gate/provenance.ts";
import type { EndedStep, JobRun, StepObserver } from "../../kernel/jobs/executor.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { SUMMARY_STEP } from "../../kernel/jobs/steps.ts";
import { addPart, findCopy, openParts, setSources, sourcesOf } from "../../kernel/rooms/copies.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { parsePeriod } from "../../kernel/rooms/periods.ts";
import { query } from "../../kernel/store/query.ts";
import type { ApprovalRow } from "../../kernel/store/schema/approvals.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import type { ChatRequest, Turn } from "../models/chat.ts";
import type { Models } from "../models/models.ts";
import { announceTranscripts } from "./notice.ts";
import { callOf, type Part, type RequestPart, sentMessageOf, type TranscriptDetail } from "./parts.ts";
import type { SentMessage } from "./results.ts";

type LoopModels = Pick<Models, "chat" | "contextOf">;

const TEXT_COLUMNS = ["id", "kind", "agent", "room", "person", "messages", "detail"] as const;
const NUMBER_COLUMNS = ["at", "expiresAt", "first", "last"] as const;

/** It stores nothing if the agent has been told to forget since it was asked. */
const insertTranscript = query((db, $: CopyRow & { event: number }) =>
  db
    .insertInto("copies")
    .columns([...TEXT_COLUMNS, ...NUMBER_COLUMNS])
    .expression((eb) =>
      eb
        .selectFrom("rooms")
        .select(TEXT_COLUMNS.map((name) => sql`cast(${$[name]} as text)`.as(name)))
        .select(NUMBER_COLUMNS.map((name) => sql`cast(${$[name]} as bigint)`.as(name)))
        .where("name", "=", $.room)
        .where(({ not, exists, selectFrom }) => {
          const member = selectFrom("members")
            .select("handle")
            .where("members.room", "=", $.room)
            .where("handle", "=", $.agent);
          return not(exists(member.where("forgot", ">=", $.event)));
        }),
    )
    .onConflict((conflict) => conflict.doNothing()),
).with({ concurrent: true });

/** Starts to record a run, if its agent keeps transcripts. Returns the models that the run must then call. */
export async function recordTranscript(core: Core, models: LoopModels, run: JobRun): Promise<LoopModels> {
  const { keepTranscripts } = run.agent;
  if (!keepTranscripts) return models;
  const recorder = new Recorder(core, run, parsePeriod(keepTranscripts));
  await recorder.catchUp();
  await announceTranscripts(core, run.job, keepTranscripts);
  run.caller.job.observer = recorder;
  return {
    contextOf: models.contextOf,
    chat(caller, request, options) {
      recorder.expect(request, options.step);
      return models.chat(caller, request, options);
    },
  };
}

/** Adds each step to the transcript in the commit that stores the step, so a transcript costs no commit of its own. */
class Recorder implements StepObserver {
  #nextPart = 0;
  /** How many messages the transcript's row lists, or undefined while there is no row. */
  #listedMessages: number | undefined;
  /** The approvals of earlier attempts, whose inputs a retry's requests can repeat. */
  readonly #earlierApprovals: string[] = [];
  /** The latest turn's request. The next one is stored as its difference from this, so that storage grows linearly. */
  #previous: { messages: SentMessage[]; tools: string[] } = { messages: [], tools: [] };
  #unstored: { request: ChatRequest; step: string } | undefined;
  readonly #startedAt = new Map<string, number>();

  constructor(
    private readonly core: Core,
    private readonly run: JobRun,
    private readonly keepMs: number,
  ) {}

  /** Reads what the job's earlier runs and attempts have left. */
  async catchUp(): Promise<void> {
    const { store, keys } = this.core;
    const { job, steps } = this.run;
    // A retry can ask for an approval, and so begin its transcript, before it has a step of its own.
    const hasBegun =
      steps.some(({ carried }) => !carried) || (job.retryOf && (await findCopy(store, "transcript", job.id)));
    if (!hasBegun) {
      let attempt = steps.some(({ result }) => result) ? job.retryOf : null;
      for (; attempt; attempt = (await jobById(store, attempt))?.retryOf ?? null)
        this.#earlierApprovals.push(...(await approvalsOfJob(store, attempt)).map(({ id }) => id));
      return;
    }
    // A transcript that was deleted, or that the job began without, is not started in the middle.
    this.#listedMessages = 0;
    for (const { n, content } of await openParts<Part>(store, keys, job.id)) {
      this.#nextPart = n + 1;
      if (content.kind !== "request" || content.isSummary) continue;
      const { kept, messages, tools = this.#previous.tools } = content.sent;
      this.#previous = { messages: [...this.#previous.messages.slice(0, kept), ...messages], tools };
    }
  }

  expect(request: ChatRequest, step: string): void {
    this.#unstored = { request, step };
  }

  began(tx: Tx, step: StepInfo, job: JobRow): void {
    this.#startedAt.set(step.key, tx.now);
    this.#addRequest(tx, step, job);
  }

  ended(tx: Tx, { step, outcome, stored, read, usage }: EndedStep, job: JobRow): void {
    const at = this.#startedAt.get(step.key) ?? tx.now;
    const ms = tx.now - at;
    if (step.kind === "model") {
      // A call that a budget refused has never begun.
      this.#addRequest(tx, step, job);
      const turn = stored.result as Turn | undefined;
      const said = turn && {
        text: turn.message.content ?? "",
        calls: turn.message.tool_calls?.map(callOf) ?? [],
        finish: turn.finish,
      };
      const spent = usage && {
        tokens: { input: usage.input, output: usage.output },
        costUsd: usage.cost === null ? null : usage.cost / BILLION,
      };
      this.#add(tx, { kind: "answer", at, ms, model: step.name, ...spent, said, error: stored.error?.message });
      return;
    }
    const [turn = 0, place = 0] = step.key.split(":").slice(1).map(Number);
    const call = (this.run.results.get(`turn:${turn}`)?.result as Turn | undefined)?.message.tool_calls?.[place];
    if (!call) return;
    const { name, input } = callOf(call);
    this.#storeRow(tx, job);
    this.#add(tx, {
      ...{ kind: "tool", at, ms, name: step.name, outcome, voices: read.voices },
      input: name === "tools_call" ? (input as { input?: unknown }).input : input,
      result: outputOf(stored, `${turn + 1}.${place + 1}`, this.core.config.current).text,
      provenance: provenanceOfPart(job),
    });
  }

  asked(tx: Tx, { id }: ApprovalRow, job: JobRow): void {
    this.#storeRow(tx, job);
    this.#add(tx, { kind: "approval", id });
  }

  #addRequest(tx: Tx, { key, name }: StepInfo, job: JobRow): void {
    if (this.#unstored?.step !== key) return;
    const { request } = this.#unstored;
    const isSummary = key.startsWith(SUMMARY_STEP);
    const before = isSummary ? { messages: [], tools: [] } : this.#previous;
    const messages = request.messages.map(sentMessageOf);
    const tools = request.tools?.map((tool) => tool.function.name) ?? [];
    const changed = messages.findIndex((message, index) => !isSameMessage(message, before.messages[index]));
    const kept = changed < 0 ? messages.length : changed;
    const sent: RequestPart["sent"] = { kept, messages: messages.slice(kept) };
    if (!isDeepStrictEqual(tools, before.tools)) sent.tools = tools;

    this.#storeRow(tx, job);
    const provenance = provenanceOfPart(job);
    this.#add(tx, { kind: "request", at: tx.now, model: name, isSummary, sent, provenance });
    tx.afterCommit(() => {
      this.#unstored = undefined;
      if (!isSummary) this.#previous = { messages, tools };
    });
  }

  /** Makes the transcript's row, or brings its list of messages up to date. */
  #storeRow(tx: Tx, job: JobRow): void {
    const { id, agent, room, asker, event } = job;
    const { messages = [] } = provenanceIn(job);
    if (this.#listedMessages === messages.length) return;
    if (this.#listedMessages === undefined) {
      const detail = JSON.stringify({ event, sharedWith: [] } satisfies TranscriptDetail);
      const times = { at: tx.now, expiresAt: tx.now + this.keepMs };
      const row = { id, agent, room, person: asker, detail, ...times, ...sourcesOf(messages) };
      tx.send(insertTranscript, { ...row, kind: "transcript", event });
      for (const approval of this.#earlierApprovals) this.#add(tx, { kind: "approval", id: approval });
    }
    // A retry's first steps can be parallel calls, of which only one makes the row.
    if (this.#listedMessages !== undefined || job.retryOf) setSources(tx, id, messages);
    tx.afterCommit(() => {
      this.#listedMessages = messages.length;
    });
  }

  #add(tx: Tx, part: Part): void {
    addPart(tx, this.core.keys, this.run.job.id, this.#nextPart++, part);
  }
}

/** It runs for every message of every turn, where a deep comparison of the whole would cost several times as much. */
function isSameMessage(a: SentMessage, b: SentMessage | undefined): boolean {
  return a.role === b?.role && a.text === b.text && (a.calls === b.calls || isDeepStrictEqual(a.calls, b.calls));
}

function provenanceOfPart(job: JobRow): Provenance {
  const provenance = provenanceIn(job);
  return { ...withoutMessageIds(provenance), ownNotes: provenance.ownNotes };
}
