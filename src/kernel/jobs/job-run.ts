import { DAY } from "../clock.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Config } from "../config/schema.ts";
import type { Caller } from "../gate/caller.ts";
import { holdsCredential, startOfUnfinished } from "../gate/credentials.ts";
import { mergeProvenance, type Provenance, provenanceOfEditors } from "../gate/provenance.ts";
import type { Principal } from "../identity/principals.ts";
import { issueToken } from "../identity/tokens.ts";
import { ATTACHMENT_VOICE, attachmentById } from "../rooms/attachments.ts";
import { detailIn, eventByKey, postNotice, provenanceIn, SERVER } from "../rooms/events.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { JobRow, StepRow } from "../store/schema/jobs.ts";
import type { AttachmentRow, EventRow } from "../store/schema/rooms.ts";
import { storable } from "../store/text.ts";
import type { Tx } from "../store/transaction.ts";
import type { JobRoom } from "./delegation.ts";
import type { JobRun } from "./executor.ts";
import { jobLimits } from "./limits.ts";
import { provenanceOfSender } from "./post-message.ts";
import { jobById, jobFootprint } from "./rows.ts";
import { endedFence, leaseFence, Scope } from "./scope.ts";
import type { JobServices } from "./services.ts";
import { isFinal, withActivity } from "./states.ts";
import type { StoredResult } from "./steps.ts";

/** A job's token ends with the job. This lifetime only lets its row be swept. */
const TOKEN_LIFETIME_MS = 60 * DAY;
const DRAFT_INTERVAL_MS = 60;

/** A job that may still run, with the rows that it refers to. */
export interface CheckedJob {
  job: JobRow;
  agent: AgentConfig;
  principal: Principal;
  asker: Principal;
  room: JobRoom;
  message: EventRow;
  answer: EventRow | undefined;
  ceiling: JobRow["ceiling"];
}

/** The kernel's side of one run. `JobRun` describes each member. */
export class ActiveRun implements JobRun {
  readonly job: JobRow;
  readonly agent: AgentConfig;
  readonly room: JobRoom;
  readonly message: EventRow;
  readonly answer: EventRow | undefined;
  readonly caller: Caller & { job: Scope };
  readonly results: Map<string, StoredResult>;
  unfinished: JobRun["unfinished"];
  /** The texts that have changed since they were last sent. */
  readonly #unsent = new Map<"draft" | "reasoning", string>();
  #cancelDraft: (() => void) | undefined;

  constructor(
    private readonly services: JobServices,
    { job, agent, principal, asker, room, message, answer, ceiling }: CheckedJob,
    readonly steps: StepRow[],
    readonly signal: AbortSignal,
  ) {
    this.job = job;
    this.agent = agent;
    this.room = room;
    this.message = message;
    this.answer = answer;
    this.caller = { principal, via: "job", job: new Scope(services, job, asker, ceiling, leaseFence(job)) };
    this.caller.job.isGuest = room.guestMessages !== undefined;
    this.results = this.caller.job.results;
    if (agent.stored) this.collect(provenanceOfEditors(agent.stored.editors));
  }

  get memo(): unknown {
    return this.job.memo === null ? undefined : JSON.parse(this.job.memo);
  }

  get cleanUpCaller(): Caller {
    const { asker, ceiling } = this.caller.job;
    return { ...this.caller, job: new Scope(this.services, this.job, asker, ceiling, endedFence) };
  }

  async remember(tx: Tx, memo: unknown): Promise<void> {
    const job = await this.caller.job.held(tx);
    this.services.jobStore.update(tx, { ...job, memo: memo === undefined ? null : JSON.stringify(memo) });
  }

  collect(provenance: Provenance): void {
    this.caller.job.provenance = mergeProvenance(this.caller.job.provenance, provenance);
  }

  async filesOf(event: EventRow): Promise<AttachmentRow[]> {
    const { attachments = [] } = detailIn(event);
    if (attachments.length === 0 || this.caller.job.without.includes("an attachment")) return [];
    this.collect(ATTACHMENT_VOICE);
    const rows = await Promise.all(attachments.map(({ id }) => attachmentById(this.services.core.store, id)));
    return rows.filter((row) => row !== undefined);
  }

  token(): Promise<string> {
    return this.#writeHeld(async (tx, job) => {
      // The token's calls start from the stored provenance, so what this run has read is stored first.
      this.services.jobStore.update(tx, job);
      const grant = { principal: job.agent, kind: "job", job: job.id, lifetimeMs: TOKEN_LIFETIME_MS } as const;
      return (await issueToken(tx, grant)).token;
    });
  }

  draft(text: string): void {
    this.#sendSoon("draft", text);
  }

  showReasoning(text: string): void {
    this.#sendSoon("reasoning", text);
  }

  #sendSoon(kind: "draft" | "reasoning", text: string): void {
    this.#unsent.set(kind, text);
    this.#cancelDraft ??= this.services.core.clock.after(DRAFT_INTERVAL_MS, () => {
      this.#cancelDraft = undefined;
      for (const latest of this.#unsent) this.#sendLive(...latest).catch(() => {});
      this.#unsent.clear();
    });
  }

  stopDrafting(): void {
    this.#cancelDraft?.();
    this.#cancelDraft = () => {};
  }

  async progress(text: string): Promise<void> {
    const { core, jobStore } = this.services;
    const config = core.config.current;
    if (text.trim() === "" || holdsCredential(text, config)) return;
    await this.#writeHeld(async (tx, job) => {
      if (job.progress >= config.limits.progressPerJob) return;
      const key = `${job.id}:progress:${core.audit.digest(text)}`;
      if (await eventByKey(tx, job.room, SERVER, key)) return;
      jobStore.update(tx, { ...job, progress: job.progress + 1 });
      await postNotice(tx, {
        ...{ room: job.room, thread: job.thread, job: job.id, key },
        text: `${job.agent}: ${storable(text.slice(0, jobLimits.progressCharacters))}`,
        provenance: provenanceOfSender(job.agent, provenanceIn(job), config),
        detail: { kind: "progress" },
      });
    });
  }

  setActivity(tool: string | null): Promise<void> {
    return this.#writeHeld((tx, job) => this.services.jobStore.update(tx, withActivity(job, tool)));
  }

  reportOutage(key: string, text: string): Promise<void> {
    return this.#notifyOnce("outage", key, text);
  }

  reportCompaction(key: string, text: string): Promise<void> {
    return this.#notifyOnce("compaction", key, text);
  }

  keepWaiting(awaited: ApprovalRow[]): Promise<boolean> {
    const { core, jobStore } = this.services;
    return core.store.write(async (tx) => {
      const job = await jobById(tx, this.job.id);
      if (!job || isFinal(job.state)) return false;
      if (job.generation !== this.job.generation) return true;
      await jobStore.host(tx, job);
      jobStore.setEndOfWait(tx, job, jobStore.endOfWait(tx, awaited, true));
      return true;
    });
  }

  wake(): Promise<void> {
    const { core, jobStore } = this.services;
    return core.store.write(async (tx) => {
      const job = await jobById(tx, this.job.id);
      if (job?.generation === this.job.generation) await jobStore.wake(tx, job);
    });
  }

  leave(): Promise<void> {
    const { core, jobStore } = this.services;
    return core.store.write(async (tx) => {
      const job = await jobById(tx, this.job.id);
      if (job?.generation !== this.job.generation) return;
      await jobStore.host(tx, job, 0);
      await jobStore.wake(tx, job);
    });
  }

  /** Runs a write only if this run still holds its job. */
  #writeHeld<T>(write: (tx: Tx, job: JobRow) => Promise<T> | T): Promise<T> {
    const unit = async (tx: Tx): Promise<T> => write(tx, await this.caller.job.held(tx));
    return this.services.core.store.write(unit, jobFootprint(this.job));
  }

  async #notifyOnce(kind: "outage" | "compaction", key: string, text: string): Promise<void> {
    await this.#writeHeld((tx, job) => this.services.jobStore.notify(tx, job, `${kind}:${key}`, text, { kind }));
  }

  /** A run does not know what was read with its job's token, so the draft's readers come from the stored job too. */
  async #sendLive(kind: "draft" | "reasoning", text: string): Promise<void> {
    const { core, feed, recheckSources } = this.services;
    const stored = await jobById(core.store, this.job.id);
    if (!stored || isFinal(stored.state)) return;
    const { id: job, room, thread, agent } = stored;
    const data = () => ({ job, room, thread, agent, text: withoutCredentials(text, core.config.current) });
    const provenance = mergeProvenance(provenanceIn(stored), this.caller.job.provenance);
    const { level, readers = [] } = await recheckSources(core.store, provenance);
    feed.sendLive(room, kind, data, { level, readers: kind === "draft" ? readers : [...readers, [stored.asker]] });
  }
}

/** Cuts off an ending that may be the start of a credential. Returns no text once the draft holds a whole one. */
function withoutCredentials(draft: string, config: Config): string {
  const head = draft.slice(0, jobLimits.draftCharacters);
  if (holdsCredential(head, config)) return "";
  let lastWord = head.length;
  while (lastWord > 0 && /[!-~]/.test(head.charAt(lastWord - 1))) lastWord--;
  // A configured secret can be more than one word.
  return head.slice(0, Math.min(lastWord, ...config.secrets.map((secret) => startOfUnfinished(secret, head))));
}
