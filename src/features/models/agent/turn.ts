import { randomUUID } from "node:crypto";
import type { AnswerEvent, AnswerSink } from "../answers/reader.ts";
import type { AssistantMessage, ToolCall, Turn } from "../chat.ts";
import { addReasoningDetails } from "../protocols/chat/details.ts";
import { stopOf } from "../protocols/chat/finishes.ts";
import type { Body } from "../protocols/translation.ts";
import { unfinishedAnswerFailure } from "../providers/failures.ts";
import type { TurnOrigin } from "./history.ts";
import { withoutInlineReasoning } from "./inline-reasoning.ts";

interface CallDelta extends Body {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
}

interface Delta extends Body {
  content?: string | { type?: string; text?: string }[] | null;
  refusal?: string | null;
  tool_calls?: CallDelta[] | null;
}

type Choice = { delta?: Delta; finish_reason?: string | null };

/** The model whose answer comes next. */
interface AnsweringModel {
  name: string;
  origin: TurnOrigin;
  /** Its text may begin in the middle of reasoning, so none is shown until the closing tag or the end. */
  opensReasoning: boolean;
  learn(opensReasoning: boolean): void;
}

/** Gathers a Chat Completions stream into a turn. */
export class TurnSink implements AnswerSink<Turn> {
  #builder = new TurnBuilder();
  #model!: AnsweringModel;
  #shown = "";
  #reasoningLength = 0;
  #seenLength = 0;

  constructor(
    private readonly onText: (text: string) => void,
    private readonly onReasoning?: (text: string) => void,
  ) {}

  expect(model: AnsweringModel): void {
    this.#model = model;
  }

  write(events: AnswerEvent[]): boolean {
    const builder = this.#builder;
    for (const { data, json } of events) if (data !== "[DONE]") builder.add(json ?? JSON.parse(data));
    this.#showReasoning();
    // Each check reads all the text so far, so a long text is checked again only once it has grown by 1/256.
    const { length } = builder.text;
    if (length - this.#seenLength <= length / 256) return true;
    this.#seenLength = length;
    const { text } = withoutInlineReasoning(builder.text, false, builder.hasReasoningField);
    if (!this.#mayBeReasoning()) this.#show(text.trimStart() && text);
    return true;
  }

  reset(): boolean {
    this.#builder = new TurnBuilder();
    this.#seenLength = 0;
    return true;
  }

  result(): Turn {
    const { name, origin, learn } = this.#model;
    const { text: raw, finishReason = "", calls, extra, inputTokens } = this.#builder.end();
    const stop = stopOf(finishReason);
    const called = calls.length > 0;
    if (!stop || (stop === "calls" && !called)) throw unfinishedAnswerFailure(name, finishReason);

    const isAllReasoning = stop === "length" && this.#mayBeReasoning();
    const { text, openedByTemplate } = withoutInlineReasoning(
      isAllReasoning ? "" : raw,
      true,
      this.#builder.hasReasoningField,
    );
    if (raw && stop !== "length") learn(openedByTemplate);
    this.#show(text);
    // A translation's signature already holds its reasoning.
    if (extra.reasoning_signature) delete extra.reasoning_content;
    const message: AssistantMessage = called
      ? { ...extra, ...{ origin }, role: "assistant", content: text || null, tool_calls: calls }
      : { ...(origin.refused && { origin }), role: "assistant", content: text };
    const finish = stop === "length" ? stop : stop === "refusal" ? "content_filter" : called ? "tool_calls" : "stop";
    const unseen = origin.refused?.filter((refused) => refused === "images" || refused === "PDFs");
    return { message, finish, ...(inputTokens && { inputTokens }), ...(unseen?.length && { unseen }) };
  }

  #mayBeReasoning(): boolean {
    const { hasReasoningField, text } = this.#builder;
    return this.#model.opensReasoning && !hasReasoningField && !text.includes("</think>");
  }

  #showReasoning(): void {
    const { extra, text, calls } = this.#builder;
    const reasoning = extra.reasoning_content ?? extra.reasoning;
    if (typeof reasoning !== "string") return;
    // A last word is held back while it may still grow, so the end of the reasoning is marked.
    const shown = text || calls.length > 0 ? `${reasoning}\n\n` : reasoning;
    if (shown.length !== this.#reasoningLength) this.onReasoning?.(shown);
    this.#reasoningLength = shown.length;
  }

  #show(text: string): void {
    if (text !== this.#shown) this.onText(text);
    this.#shown = text;
  }
}

class TurnBuilder {
  text = "";
  finishReason: string | undefined;
  inputTokens: number | undefined;
  readonly calls: ToolCall[] = [];
  /** Reasoning and signatures, which some providers refuse to go on without. */
  readonly extra: Body = {};
  readonly #open = new Map<number, ToolCall>();

  /** The server sends reasoning in a field of its own. */
  get hasReasoningField(): boolean {
    return Boolean(this.extra.reasoning_content ?? this.extra.reasoning);
  }

  add(chunk: Body): void {
    const choice = (chunk.choices as Choice[] | undefined)?.[0];
    const counted = (chunk.usage as Body | null | undefined)?.prompt_tokens;
    if (Number.isSafeInteger(counted) && Number(counted) > 0) this.inputTokens = Number(counted);
    if (choice?.finish_reason) this.finishReason = String(choice.finish_reason);
    const { role: _, content, refusal, tool_calls, annotations: __, ...extra } = choice?.delta ?? {};
    this.text += Array.isArray(content) ? content.map(({ text }) => textIn(text)).join("") : textIn(content || refusal);
    for (const [place, call] of (tool_calls ?? []).entries()) this.#addCall({ ...call, index: call.index ?? place });
    for (const [key, value] of Object.entries(extra)) {
      if (key === "reasoning_details" && Array.isArray(value)) {
        this.extra[key] ??= [];
        addReasoningDetails(this.extra[key] as Body[], value);
        continue;
      }
      const before = this.extra[key];
      if (typeof before === "string" && typeof value === "string") this.extra[key] = before + value;
      else if (Array.isArray(before) && Array.isArray(value)) before.push(...value);
      else if (value) this.extra[key] = value;
    }
  }

  /** Gives each call an id of its own, and arguments. */
  end(): this {
    const ids = new Set<string>();
    for (const call of this.calls) {
      // Nine letters and digits are the one form that every provider takes back.
      if (!call.id || ids.has(call.id)) call.id = randomUUID().slice(-9);
      call.function.arguments ||= "{}";
      ids.add(call.id);
    }
    return this;
  }

  #addCall({ index = 0, id, type: _, function: part, ...extra }: CallDelta): void {
    let call = this.#open.get(index);
    // Some servers give every call index 0: a new id then begins a new call.
    if (id && id !== call?.id) call = part?.name ? undefined : (this.calls.find((it) => it.id === id) ?? call);
    if (!call) {
      call = { id: textIn(id), type: "function", function: { name: "", arguments: "" } };
      this.calls.push(call);
    }
    this.#open.set(index, Object.assign(call, extra));
    call.function.name ||= textIn(part?.name);
    const piece = part?.arguments ?? "";
    call.function.arguments += typeof piece === "string" ? piece : JSON.stringify(piece);
  }
}

function textIn(value: unknown): string {
  if (typeof (value ?? "") !== "string") throw new TypeError("A piece of the answer is not text.");
  return (value ?? "") as string;
}
