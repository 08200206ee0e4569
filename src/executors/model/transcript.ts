import type { ChatMessage, ChatTool } from "../../features/models/chat.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Conversation, Entry } from "./conversation.ts";
import { type Lack, type Opener, Renderer, type Round, serverNote, user } from "./render.ts";
import type { Output } from "./results.ts";
import { firstBytes, firstThatFits, sizeOf } from "./sizes.ts";

/** The start of every request of a job. It stays the same, because a change invalidates the provider's whole cache. */
export interface PromptHead {
  system: string;
  /** What features show before the conversation, such as an agent's notes. */
  material?: string[] | undefined;
  tools: ChatTool[];
}

/** How the transcript is fitted into the model's context. Only a compaction changes it. */
export interface Layout {
  /** The bytes that a request may take. */
  budget: number;
  images: boolean;
  /** The rounds before this one have lost their signed reasoning, which was bound to an earlier request. */
  reasoningFrom: number;
  /** The results of the rounds before this one are stubs. */
  resultsFrom: number;
  /** The rounds before this one are left out. */
  roundsFrom: number;
  /** The step that holds the summary of the rounds before `rounds`. */
  summary?: { step: string; rounds: number } | undefined;
}

/** The largest share that each part may take of the space that is left after the head. */
const SHARES = { request: 0.6, entry: 0.25, results: 0.5, summary: 0.1 };
const MAX_SUMMARY_BYTES = 16_000;
/** For the tools that open stubs, and for the server's notes. */
const SPARE_BYTES = 1000;

const OPEN_BY_ID = "rooms_open shows any of those messages or attachments whole, by its id.";

export function initialLayout(budget: number): Layout {
  return { budget, images: true, reasoningFrom: 0, resultsFrom: 0, roundsFrom: 0 };
}

/** A request's messages, with the sizes that a compaction decides by. */
export interface Rendered {
  messages: ChatMessage[];
  openers: Set<Opener>;
  /** What is left out of the request itself. */
  requestLacks: Set<Lack>;
  sizes: { all: number; entries: number[]; rounds: number[] };
}

/** All that a job has been told and has said, and how much of it the model is shown. */
export class Transcript {
  readonly rounds: Round[] = [];
  /** What was said between the request and the first turn. */
  readonly #beforeFirstTurn: Pick<Round, "notes" | "steers"> = { notes: [], steers: [] };

  constructor(
    private readonly speakers: { agent: string; asker: string; timeZone: string },
    private readonly summaryIn: (step: string) => string,
    readonly request: Entry,
    public conversation: Conversation,
    public head: PromptHead,
    public layout: Layout,
  ) {}

  /** The bytes that are left for messages. */
  get space(): number {
    return this.layout.budget - this.#headBytes() - SPARE_BYTES;
  }

  get summaryBytes(): number {
    return Math.min(Math.floor(this.space * SHARES.summary), MAX_SUMMARY_BYTES);
  }

  get outputs(): Output[] {
    return this.rounds.flatMap(({ outputs }) => outputs);
  }

  /** Adds to what the model is told before its next turn. */
  tell(notes: string[], steers: EventRow[] = []): void {
    const last = this.rounds.at(-1) ?? this.#beforeFirstTurn;
    last.notes.push(...notes);
    last.steers.push(...steers);
  }

  /** Changes what the model is shown of earlier turns, which invalidates their signed reasoning. */
  rearrange(changes: Partial<Layout>): void {
    this.layout = { ...this.layout, ...changes, reasoningFrom: this.rounds.length };
  }

  renderer(): Renderer {
    return new Renderer({ ...this.speakers, budget: this.layout.budget, images: this.layout.images });
  }

  render(): Rendered {
    const { space, layout, conversation } = this;
    const renderer = this.renderer();
    const size = (messages: ChatMessage[]): number => sizeOf(messages, layout.budget);
    const steered = (steers: EventRow[]): ChatMessage[] =>
      steers.flatMap((row) =>
        renderer.request({ row, stub: false, files: [], position: row.id, notes: [] }, space * SHARES.entry),
      );

    const request = renderer.request(this.request, space * SHARES.request);
    const requestLacks = new Set(renderer.lacks);
    const entries = conversation.entries.map((entry) => ({
      entry,
      messages: renderer.entry(entry, space * SHARES.entry),
    }));
    const resultBytes = Math.min(space * SHARES.results, space * (1 - 2 * SHARES.summary) - size(request));
    const rounds = this.rounds.map((round, index) => {
      if (index < layout.roundsFrom) return [];
      const bytes = index < layout.resultsFrom ? undefined : resultBytes;
      const messages = renderer.round(round, bytes, index >= layout.reasoningFrom);
      return [...withNotes(messages, round.notes), ...steered(round.steers)];
    });

    const messages = [
      ...this.#beforeEntries(renderer),
      ...entries.toSorted((a, b) => a.entry.position - b.entry.position).flatMap((it) => it.messages),
      ...withNotes([], this.#beforeFirstTurn.notes),
      ...request,
      ...steered(this.#beforeFirstTurn.steers),
      ...this.#beforeRounds(renderer),
      // The asker's own words are never left to a summary.
      ...steered(this.rounds.slice(0, layout.roundsFrom).flatMap(({ steers }) => steers)),
      ...rounds.flat(),
    ];
    return {
      messages: [{ role: "system", content: this.head.system }, ...(this.head.material ?? []).map(user), ...messages],
      openers: renderer.openers,
      requestLacks,
      sizes: {
        all: layout.budget - space + size(messages),
        entries: entries.map((it) => size(it.messages)),
        rounds: rounds.map(size),
      },
    };
  }

  #headBytes(): number {
    const bytes = headBytes.get(this.head) ?? Buffer.byteLength(JSON.stringify(this.head));
    headBytes.set(this.head, bytes);
    return bytes;
  }

  #beforeEntries({ openers }: Renderer): ChatMessage[] {
    const { summary, incomplete } = this.conversation;
    if (summary || incomplete) openers.add("rooms_open");
    // The server lists the attachments itself, because a summary may leave any of them out.
    const files: object[] = JSON.parse(summary?.files ?? "[]").reverse();
    const sizes = files.map((file) => Buffer.byteLength(JSON.stringify(file)));
    const attachments = files.length > 0 ? files.slice(firstThatFits(sizes, this.summaryBytes / 2)) : undefined;
    const summaryOfEarlierMessages = summary && firstBytes(summary.text, this.summaryBytes);
    return [
      ...(summary
        ? [user(`${JSON.stringify({ summaryOfEarlierMessages, attachments })}\n${serverNote(OPEN_BY_ID)}`)]
        : []),
      ...(incomplete ? [user(serverNote("Some earlier messages are left out here. rooms_read shows them."))] : []),
    ];
  }

  /** Rounds that no summary covers are listed by their calls, so that the model does not make them again. */
  #beforeRounds({ openers }: Renderer): ChatMessage[] {
    const { summary, roundsFrom } = this.layout;
    if (roundsFrom === 0) return [];
    openers.add("results_open");
    const calls = this.rounds
      .slice(summary?.rounds ?? 0, roundsFrom)
      .flatMap(({ said, outputs }) =>
        (said.tool_calls ?? []).map(
          ({ function: call }, index) => `${outputs[index]?.id} ${call.name} ${firstBytes(call.arguments, 80)}`,
        ),
      );
    const bytes = summary && calls.length > 0 ? this.summaryBytes / 2 : this.summaryBytes;
    const done = {
      summaryOfYourWorkSoFar: summary && firstBytes(this.summaryIn(summary.step), bytes),
      callsThatYouMadeNewestFirst: calls.length > 0 ? firstBytes(calls.reverse().join("\n"), bytes) : undefined,
    };
    const note = serverNote("Your earlier turns are replaced by this. Go on with the request from where it ends.");
    return [user(`${JSON.stringify(done)}\n${note}`)];
  }
}

const headBytes = new WeakMap<PromptHead, number>();

/** A note joins a tool's result where there is one, so that the last user message stays the asker's. */
function withNotes(messages: ChatMessage[], notes: string[]): ChatMessage[] {
  if (notes.length === 0) return messages;
  const text = notes.map(serverNote).join("\n");
  const place = messages.findLastIndex(({ role }) => role === "tool");
  const result = messages[place];
  if (result?.role !== "tool") return [...messages, user(text)];
  return messages.with(place, { ...result, content: `${result.content}\n\n${text}` });
}
