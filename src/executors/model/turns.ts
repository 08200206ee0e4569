import { type ChatMessage, isTooLong, type Turn } from "../../features/models/chat.ts";
import type { Models } from "../../features/models/models.ts";
import { HOUR } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { type Provenance, withoutMessageIds } from "../../kernel/gate/provenance.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { PARTLY_POSTED, type StoredResult } from "../../kernel/jobs/steps.ts";
import { detailIn } from "../../kernel/rooms/events.ts";
import { provenanceOfMessages } from "../../kernel/rooms/reading.ts";
import { newMessages, type Picture, reportUnseen } from "./attachments.ts";
import { Compaction } from "./compaction.ts";
import { messagesByIds } from "./history.ts";
import type { PreparedRun } from "./prepare.ts";
import { sizeOf } from "./sizes.ts";
import { localTime } from "./system-prompt.ts";
import { canCallUnlisted } from "./toolbox.ts";
import type { Layout, PromptHead, Rendered } from "./transcript.ts";

/** With less space than this for messages, a model can do nothing. */
const MIN_SPACE = 1000;
const SPACE_FOR_IMAGES = 24_000;
const NEARLY_FULL =
  "Your context is nearly full, and older tool results will soon be replaced by stubs. " +
  "Before your next call, write down what you still need from them.";

/** What a turn's request was built from, beyond the turns before it. It is stored with the turn. */
export interface TurnSetup {
  /** When the job's first attempt started. */
  startedAt: number;
  /** When the model was last told the time. */
  toldAt: number;
  /** All that the job had read. */
  provenance: Provenance;
  /** How many of the asker's steering messages the model had been given. */
  steers: number;
  notes: string[];
  layout: Layout;
  /** The model has been told that its context is nearly full, since the last compaction. */
  warned: boolean;
  bytes: number;
  /** Present only if it differs from the previous turn's. */
  head?: PromptHead | undefined;
}

export interface TakenTurn {
  turn: Turn;
  /** Undefined for a turn that was stored in format 1. */
  setup: TurnSetup | undefined;
  /** It comes from an earlier attempt at the same request. */
  carried: boolean;
}

/** Returns the turns that a run replays. An earlier attempt's last answer is asked for again, unless it was posted. */
export function storedTurns({ results, steps }: JobRun): TakenTurn[] {
  const carried = new Map(steps.filter((step) => step.carried).map(({ key, outcome }) => [key, outcome]));
  const turns: TakenTurn[] = [];
  for (let step = "turn:0"; results.get(step)?.result; step = `turn:${turns.length}`) {
    const { result, setup } = results.get(step) as { result: Turn; setup?: TurnSetup };
    turns.push({ turn: result, setup, carried: carried.has(step) });
  }
  const last = turns.at(-1);
  const wasPosted = carried.get(`turn:${turns.length - 1}`) === PARTLY_POSTED;
  const hasCalls = last?.turn.message.tool_calls && last.turn.finish !== "content_filter";
  return last?.carried && !hasCalls && !wasPosted ? turns.slice(0, -1) : turns;
}

/** Brings a transcript up to date before each turn, from a stored setup or by asking the model. */
export class ModelTurns {
  readonly #compaction: Compaction;
  #last: Pick<TurnSetup, "toldAt" | "steers" | "warned">;
  #storedHead: PromptHead | undefined;
  /** What the model has thought in this run. */
  #reasoning = "";
  /** The size and the output cap of the latest request of any kind. */
  #sent: { bytes: number; cap: number | undefined } = { bytes: 0, cap: undefined };

  constructor(
    private readonly core: Core,
    private readonly models: Pick<Models, "chat" | "contextOf">,
    private readonly run: JobRun,
    private readonly prepared: PreparedRun,
  ) {
    this.#compaction = new Compaction(core, run, prepared.transcript, (...call) => this.#summaryCall(...call));
    this.#last = { toldAt: run.message.at, steers: 0, warned: false };
  }

  /** How many of the asker's steering messages the model has been given. */
  get steersSeen(): number {
    return this.#last.steers;
  }

  get isSteered(): boolean {
    return this.run.caller.job.steers.length > this.#last.steers;
  }

  /** A retry takes today's instructions, tools and context size, since a change to them may be why it was retried. */
  async replay({ turn, setup, carried }: TakenTurn): Promise<void> {
    if (!setup) return;
    const { transcript, window } = this.prepared;
    await this.#tell(setup.notes, setup.steers);
    this.#last = setup;
    transcript.layout = carried ? { ...setup.layout, budget: transcript.layout.budget, images: true } : setup.layout;
    if (setup.head && !carried) {
      transcript.head = setup.head;
      this.#storedHead = setup.head;
    }
    window.measure(setup.bytes, turn.inputTokens);
  }

  /** Asks the model for its next turn, after these notes. A refusal for length compacts further and asks again. */
  async next(notes: string[]): Promise<TakenTurn> {
    const { core, run } = this;
    const { timeZone } = this.prepared;
    const now = core.clock.now();
    const isLate = now - this.#last.toldAt > HOUR;
    const told = [...notes, ...this.#newTools(), ...(isLate ? [`It is now ${localTime(now, timeZone)}.`] : [])];
    const steers = run.caller.job.steers.length;
    await this.#tell(told, steers);
    this.#last = { ...this.#last, steers, toldAt: isLate ? now : this.#last.toldAt };

    for (;;) {
      try {
        return await this.#callModel(await this.#renderToFit(told), told);
      } catch (error) {
        if (!isTooLong(error)) throw error;
        await this.#afterRefusal();
      }
    }
  }

  /** Adds the notes to the transcript, with the asker's steering messages that the model has not been given yet. */
  async #tell(notes: string[], steers: number): Promise<void> {
    const { core, run, prepared } = this;
    const ids = run.caller.job.steers.slice(this.#last.steers, steers);
    const rows = (await messagesByIds(core.store, ids)).filter((row) => !detailIn(row).deleted);
    if (rows.length > 0) run.collect(provenanceOfMessages(rows));
    prepared.transcript.tell(notes, rows);
  }

  /**
   * Returns a note on the tools that a grant or the end of an outage has added. The list itself changes only as a last
   * resort.
   */
  #newTools(): string[] {
    const { transcript, toolbox } = this.prepared;
    const gained = toolbox.gained(transcript.head.tools);
    if (gained.length === 0) return [];
    if (canCallUnlisted(transcript.head.tools)) {
      return [`You can now use tools_call for these too: ${JSON.stringify(gained.map((tool) => tool.function))}`];
    }
    transcript.head = this.prepared.currentHead();
    return [];
  }

  /**
   * Shrinks the request after a refusal for length. Images are dropped before the space for text becomes very small.
   */
  async #afterRefusal(): Promise<void> {
    const { transcript, window } = this.prepared;
    const { messages } = transcript.render();
    const hasImages = messages.some(
      ({ content }) => Array.isArray(content) && content.some(({ type }) => type !== "text"),
    );
    if (hasImages && transcript.space < SPACE_FOR_IMAGES) return transcript.rearrange({ images: false });
    window.refused(await this.models.contextOf(this.run.agent.model as string), this.#sent.bytes, this.#sent.cap);
    transcript.rearrange({ budget: Math.min(window.budget, transcript.layout.budget) });
  }

  /** Returns a request that fits the context. If it warns the model of a compaction, it adds the warning to `notes`. */
  async #renderToFit(notes: string[]): Promise<Rendered> {
    const { transcript, window } = this.prepared;
    const before = transcript.layout;
    // The budget follows the provider's count only when that forces a compaction, as it also sets where texts are cut.
    if (window.budget < before.budget && transcript.render().sizes.all > window.budget)
      transcript.rearrange({ budget: window.budget });
    if (transcript.space < MIN_SPACE) {
      throw new WardroomError(
        "TOO_LARGE",
        "Its instructions and tools alone are too long for the model's context. " +
          "An admin must shorten them, or give the model a larger context.",
      );
    }
    const rendered = await this.#compaction.fit();
    if (transcript.layout !== before) this.#last.warned = false;
    const { all, rounds } = rendered.sizes;
    const isNearlyFull = all + 1.5 * (rounds.at(-1) ?? 0) > Math.min(transcript.layout.budget, window.budget);
    if (this.#last.warned || !isNearlyFull || !transcript.rounds.at(-1)?.said.tool_calls) return rendered;
    this.#last.warned = true;
    notes.push(NEARLY_FULL);
    transcript.tell([NEARLY_FULL]);
    return transcript.render();
  }

  async #callModel({ messages, openers, sizes, requestLacks }: Rendered, notes: string[]): Promise<TakenTurn> {
    const { run, models } = this;
    const { transcript, toolbox, window, startedAt } = this.prepared;
    const { head, layout } = transcript;
    const { model, reasoning, temperature } = run.agent;
    if (requestLacks.has("part") && transcript.rounds.length === 0) {
      const text = `This is too long for ${run.job.agent} to read at once. It gets a part, and can open the rest.`;
      await run.reportCompaction("request", text);
    }
    if (requestLacks.has("picture")) {
      await run.reportCompaction("picture", `${run.job.agent}'s model has no room for every attached image or scan.`);
    }
    const step = `turn:${transcript.rounds.length}`;
    const { toldAt, steers, warned } = this.#last;
    const provenance = withoutMessageIds(run.caller.job.provenance);
    const setup: TurnSetup = { startedAt, toldAt, provenance, steers, notes, layout, warned, bytes: sizes.all };
    const withHead = head === this.#storedHead ? setup : { ...setup, head };
    // Only later turns need the prompt's head, and a finished answer is nearly always the last, so it leaves that out.
    run.caller.job.storeWith(step, (turn) => ((turn as Turn).finish === "stop" ? setup : withHead));

    const tools = [...head.tools, ...toolbox.openers(openers)];
    const maxOutputTokens = window.outputCap(sizes.all, run.agent.maxOutputTokens);
    this.#sent = { bytes: sizes.all, cap: maxOutputTokens };
    const request = { model: model as string, messages, tools, reasoning, temperature, maxOutputTokens };
    const resultOf = (content: string): StoredResult => ({
      result: { message: { role: "assistant", content }, finish: "length" } satisfies Turn,
      setup,
    });
    const earlierReasoning = this.#reasoning;
    const turn = await models.chat(run.caller, request, {
      step,
      signal: run.signal,
      isLast: ({ message }) => !message.tool_calls,
      onText(text) {
        run.unfinished = { text, step, resultOf };
        run.draft(text);
      },
      onReasoning: (text) => {
        this.#reasoning = earlierReasoning + text;
        run.showReasoning(this.#reasoning);
      },
    });
    run.unfinished = undefined;
    if (turn.finish !== "stop") this.#storedHead = head;
    window.measure(sizes.all, turn.inputTokens);
    if (turn.unseen) {
      const attached = newMessages(run, transcript.conversation.entries, transcript.request);
      const files = [...attached, ...transcript.outputs].flatMap((it): { picture?: Picture | undefined }[] => it.files);
      await reportUnseen(
        run,
        turn,
        files.flatMap(({ picture }) => picture ?? []),
      );
    }
    return { turn, setup, carried: false };
  }

  #summaryCall(step: string, messages: ChatMessage[], wantedTokens: number | undefined): Promise<Turn> {
    const { run, models } = this;
    const { transcript, window } = this.prepared;
    const bytes = sizeOf(messages, transcript.layout.budget);
    const maxOutputTokens = window.outputCap(bytes, wantedTokens);
    this.#sent = { bytes, cap: maxOutputTokens };
    const request = { model: run.agent.model as string, messages, maxOutputTokens };
    return models.chat(run.caller, request, { step, signal: run.signal, onText() {} });
  }
}
