import { z } from "zod";

/** An update leaves out, or sets to null, what it does not change. */
export const ToolCall = z.object({
  toolCallId: z.string(),
  title: z.string().nullish(),
  kind: z.string().nullish(),
  status: z.string().nullish(),
  rawInput: z.unknown().optional(),
  locations: z.unknown().optional(),
  content: z.unknown().optional(),
});
export type ToolCall = z.output<typeof ToolCall>;

const Kind = z.enum(["read", "edit", "delete", "move", "search", "execute", "fetch", "switch_mode"]);

/** The name is shown in the room and kept in the audit, so it is never the agent's own text. */
export function nameOf({ kind }: ToolCall): string {
  return `acp_${Kind.safeParse(kind).data ?? "other"}`;
}

const Update = z.discriminatedUnion("sessionUpdate", [
  z.object({
    sessionUpdate: z.literal("agent_message_chunk"),
    content: z.object({ type: z.literal("text"), text: z.string() }),
  }),
  ToolCall.extend({ sessionUpdate: z.literal(["tool_call", "tool_call_update"]) }),
  z.object({ sessionUpdate: z.literal("plan"), entries: z.array(z.object({ content: z.string() })) }),
]);

/** What an agent has said and begun in one turn. */
export class Transcript {
  text = "";
  bytes = 0;
  /** Its first few steps, for the room. */
  readonly notes: string[] = [];
  /** It reported a tool call, so it may have changed something. */
  acted = false;
  readonly #calls = new Map<string, ToolCall>();
  readonly #mostNotes: number;
  #interrupted = false;
  #latest = "";

  constructor(mostNotes: number) {
    this.#mostNotes = mostNotes;
  }

  /** The name of its latest tool call, until that ends. */
  get doing(): string | null {
    const call = this.#calls.get(this.#latest);
    return call ? nameOf(call) : null;
  }

  /** Thoughts, usage and the kinds that ACP may yet add are passed over. */
  add(raw: unknown): void {
    const update = Update.safeParse(raw).data;
    if (!update) return;
    if (update.sessionUpdate === "agent_message_chunk") this.#say(update.content.text);
    else if (update.sessionUpdate === "plan") this.#note(`Plan: ${update.entries.map((it) => it.content).join("; ")}`);
    else {
      // A new call under an old id must not show the old one's input.
      if (update.sessionUpdate === "tool_call") this.#calls.delete(update.toolCallId);
      const { title, status, toolCallId } = this.merge(update);
      if (status === "completed" || status === "failed") this.#calls.delete(toolCallId);
      if (update.sessionUpdate === "tool_call" && title) this.#note(title);
    }
  }

  /** The call with all that was said of it so far. */
  merge(update: ToolCall): ToolCall {
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const call = { ...this.#calls.get(update.toolCallId), ...Object.fromEntries(given) } as ToolCall;
    this.#calls.set(call.toolCallId, call);
    this.#latest = call.toolCallId;
    this.acted = true;
    this.#interrupted = this.text !== "";
    return call;
  }

  /** What it says before and after a tool call are two paragraphs. */
  #say(text: string): void {
    if (text === "") return;
    const more = this.#interrupted ? `\n\n${text}` : text;
    this.#interrupted = false;
    this.text += more;
    this.bytes += Buffer.byteLength(more);
  }

  #note(text: string): void {
    if (this.notes.length < this.#mostNotes && !this.notes.includes(text)) this.notes.push(text);
  }
}
