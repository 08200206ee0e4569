import {
  type AssistantMessage,
  type ChatMessage,
  type UserPart,
  withoutReasoning,
} from "../../features/models/chat.ts";
import { untrustedVoice } from "../../kernel/gate/provenance.ts";
import { detailIn, provenanceIn } from "../../kernel/rooms/events.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { wholeEnd } from "../../kernel/store/text.ts";
import { PDF } from "../files.ts";
import { modelAgentLimits } from "../limits.ts";
import type { Picture, ShownFile } from "./attachments.ts";
import type { Entry } from "./conversation.ts";
import type { Output } from "./results.ts";
import { charactersWithin, fairShare, firstBytes, pictureSize } from "./sizes.ts";
import { localTime } from "./system-prompt.ts";

/** How much of a result its stub keeps. A shorter result is not worth replacing. */
const STUB_BYTES = 160;
const TAIL_CHARACTERS = 300;
/** The least that is shown of a text, however many share the space. */
const MIN_BYTES = 200;
/** The share of a request that is suggested for a PDF's pages. A round's results have room for this much. */
const PAGES_SHARE = 0.25;

/** One turn of the model, and what it was told in return. */
export interface Round {
  said: AssistantMessage;
  /** One for each call. */
  outputs: Output[];
  /** What the server said before the next turn. */
  notes: string[];
  /** What the asker said before the next turn. */
  steers: EventRow[];
}

/** The tools by which a model reads what was left out. */
export type Opener = "rooms_open" | "results_open";

/** What is left out of a message: a `part` that the model can open, or a `picture` for which it has no room. */
export type Lack = "part" | "picture";

interface Settings {
  agent: string;
  asker: string;
  timeZone: string;
  /** The bytes that the whole request may take. */
  budget: number;
  images: boolean;
}

export function serverNote(text: string): string {
  return `[Wardroom: ${text}]`;
}

/** Turns messages and rounds into what a model is sent. The same input always gives the same bytes. */
export class Renderer {
  /** The tools that the model needs in order to open what has been left out so far. */
  readonly openers = new Set<Opener>();
  readonly lacks = new Set<Lack>();

  constructor(private readonly settings: Settings) {}

  /**
   * Renders a request just as a later job renders it among the earlier messages, which keeps the provider's cache
   * valid.
   */
  request(entry: Entry, bytes: number): ChatMessage[] {
    const { id, sender, at, thread } = entry.row;
    const place = thread ? `, in the thread under message ${thread}` : "";
    const heading = `message ${id} from ${sender}${place}, ${localTime(at, this.settings.timeZone)}`;
    const { text, parts } = this.#contents(entry, bytes);
    const content = parts.length > 0 ? [textPart(text || "(See the attachments.)"), ...parts] : text;
    return [user(serverNote(heading)), user(content)];
  }

  entry(entry: Entry, bytes: number): ChatMessage[] {
    const messages = this.#message(entry, bytes);
    return [...messages, ...entry.notes.map((note) => user(serverNote(note)))];
  }

  /** `bytes` is the space for all of the round's results together. Without it, the results become stubs. */
  round({ said, outputs }: Round, bytes: number | undefined, keepsReasoning: boolean): ChatMessage[] {
    if (!said.tool_calls) return said.content?.trim() ? [withoutReasoning(said)] : [];
    const images = this.#picturesWithin(outputs, bytes ?? 0);
    const share = fairShare(
      outputs.map(({ text }) => Buffer.byteLength(text)),
      (bytes ?? 0) - images.size,
    );
    const results = said.tool_calls.map((call, index): ChatMessage => {
      const output = outputs[index] as Output;
      const content = this.#output(output, bytes === undefined ? STUB_BYTES : Math.max(share, MIN_BYTES));
      return {
        role: "tool",
        tool_call_id: call.id,
        content: [content, ...(images.missing.get(output) ?? [])].join("\n"),
      };
    });
    return [
      keepsReasoning ? said : withoutReasoning(said),
      ...results,
      ...(images.parts.length > 0 ? [user(images.parts)] : []),
    ];
  }

  #message(entry: Entry, bytes: number): ChatMessage[] {
    const { row } = entry;
    const { agent, asker, timeZone } = this.settings;
    const { voices } = provenanceIn(row);
    const { kind, withheld } = detailIn(row);
    if (!entry.stub && row.sender === asker && voices.every((voice) => voice === asker) && !withheld)
      return this.request(entry, bytes);

    const at = localTime(row.at, timeZone);
    // Whoever holds a Matrix id chose it, so it is shown only beside the voice that it carries.
    const hidesName =
      row.sender.startsWith("@") && (withheld || (entry.stub && voices.includes(untrustedVoice(row.sender))));
    const label = { id: row.id, from: hidesName ? "someone outside" : row.sender, at, thread: row.thread ?? undefined };
    if (entry.stub) {
      this.openers.add("rooms_open");
      return [user(JSON.stringify({ ...label, stub: `${row.text.length} characters, which rooms_open shows` }))];
    }
    const { text, parts } = this.#contents(entry, bytes);
    if (row.sender !== agent || withheld) {
      const quote = JSON.stringify({ ...label, text });
      return [user(parts.length > 0 ? [textPart(quote), ...parts] : quote)];
    }
    const said: ChatMessage[] = text.trim() ? [{ role: "assistant", content: text }] : [];
    if (kind === "partial") parts.push(textPart(serverNote("That answer was cut off there.")));
    return parts.length > 0 ? [...said, user(parts)] : said;
  }

  #contents({ row, files }: Entry, bytes: number): { text: string; parts: UserPart[] } {
    const sizeOfFile = ({ text, picture }: ShownFile): number =>
      Buffer.byteLength(text) + (picture ? this.#sizeOf(picture) : 0);
    const share = Math.max(fairShare([Buffer.byteLength(row.text), ...files.map(sizeOfFile)], bytes), MIN_BYTES);
    const parts = files.flatMap((file) => this.#file(file, share, this.settings.images && sizeOfFile(file) <= share));
    for (const { id, size } of detailIn(row).attachments ?? []) {
      if (files.some((file) => file.id === id)) continue;
      this.openers.add("rooms_open");
      this.lacks.add("part");
      parts.push(textPart(serverNote(`The attachment ${id} has ${size} bytes, which rooms_open shows.`)));
    }
    return { text: this.#text(row, share), parts };
  }

  /** Keeps the end of a long message too, since a question often follows what was pasted. */
  #text({ id, text }: EventRow, bytes: number): string {
    const fits = charactersWithin(text, bytes);
    if (fits === text.length) return text;
    const [head, tail] = [wholeEnd(text, Math.floor(fits * 0.75)), wholeEnd(text, text.length - Math.floor(fits / 4))];
    return `${text.slice(0, head)}\n${this.#omissionNote(id, head, tail - head)}\n${text.slice(tail)}`;
  }

  /** A file is quoted as JSON, so that its name and text cannot pose as anything around it. */
  #file(file: ShownFile, bytes: number, hasRoomForPicture: boolean): UserPart[] {
    const { id, name, reading, text, picture } = file;
    const quote = (fields: object): UserPart => textPart(JSON.stringify({ attachment: name, ...fields }));
    const seen = picture && hasRoomForPicture ? [picturePart(picture)] : [];
    if (reading.kind === "unreadable") return [quote({ note: `This file cannot be read. ${reading.problem}` })];
    if (file.inWorkspace) {
      this.openers.add("rooms_open");
      return [quote({ id, note: "This spreadsheet is large. Use workspace_run, which has it as CSV." })];
    }
    if (reading.kind === "image") {
      if (seen.length > 0) return [quote({}), ...seen];
      this.openers.add("rooms_open");
      this.lacks.add("picture");
      return [quote({ id, note: "This image does not fit in your context beside the rest. rooms_open may show it." })];
    }
    const shown = charactersWithin(text, bytes);
    const missing = reading.characters - shown;
    return [
      quote({ text: text.slice(0, shown) }),
      ...(missing > 0 ? [textPart(this.#omissionNote(id, shown, missing))] : []),
      ...(reading.pages && seen.length === 0 ? [textPart(this.#pagesNote(id, reading.scannedPages))] : seen),
    ];
  }

  /** Says how to look at a PDF's pages, and suggests as many of the scanned ones as there is room for. */
  #pagesNote(id: string, scanned: number[]): string {
    const { budget, images } = this.settings;
    const room = images ? Math.floor((budget * PAGES_SHARE) / pictureSize(0, 1, budget)) : 0;
    if (scanned.length > 0) this.lacks.add(room > 0 ? "part" : "picture");
    if (room === 0) return serverNote("You are shown only this PDF's text.");
    this.openers.add("rooms_open");
    const most = Math.min(room, modelAgentLimits.scanPages);
    const input = JSON.stringify({ ids: [id], pages: scanned.length > 0 ? scanned.slice(0, most) : [1] });
    const what = scanned.length > 0 ? `its ${scanned.length} scanned pages` : "its pictures and layout";
    return serverNote(
      `That is only this PDF's text. To see ${what}, up to ${most} pages at a time, call rooms_open with ${input}.`,
    );
  }

  #sizeOf({ base64, pages }: Picture): number {
    return pictureSize(base64.length, pages, this.settings.budget);
  }

  #omissionNote(id: number | string, offset: number, characters: number): string {
    this.openers.add("rooms_open");
    this.lacks.add("part");
    const input = JSON.stringify({ ids: [String(id)], offset });
    return serverNote(`${characters} characters are left out here. To read them, call rooms_open with ${input}.`);
  }

  #output({ id, text, offset = 0 }: Output, bytes: number): string {
    // A result, such as that of rooms_read, can name attachments that the model has not been shown.
    if (text.includes('"id":"att_')) this.openers.add("rooms_open");
    // The end of a result often says how much more the tool has, and how to get it.
    const tail =
      bytes > 10 * TAIL_CHARACTERS ? text.slice(wholeEnd(text, Math.max(text.length - TAIL_CHARACTERS, 0))) : "";
    const head = firstBytes(text, bytes - tail.length);
    const missing = text.length - head.length - tail.length;
    if (missing < STUB_BYTES) return text;
    this.openers.add("results_open");
    const input = JSON.stringify({ id, offset: offset + head.length });
    const note = serverNote(`${missing} characters are left out here. To read them, call results_open with ${input}.`);
    return `${head}\n${note}${tail && `\n${tail}`}`;
  }

  /** Chat Completions takes no image in a tool's message, so a round's pictures follow in a user message. */
  #picturesWithin(
    outputs: Output[],
    bytes: number,
  ): { parts: UserPart[]; size: number; missing: Map<Output, string[]> } {
    const found = { parts: [] as UserPart[], size: 0, missing: new Map<Output, string[]>() };
    for (const output of outputs) {
      for (const { name, picture } of output.files) {
        if (!picture) continue;
        const size = this.#sizeOf(picture);
        if (this.settings.images && found.size + size <= bytes * 0.8) {
          found.parts.push(textPart(serverNote(`This is ${name}, from a tool's result.`)), picturePart(picture));
          found.size += size;
        } else {
          this.openers.add("results_open");
          const note = serverNote(`${name} is left out to save space. It is in the result with the id ${output.id}.`);
          found.missing.set(output, [...(found.missing.get(output) ?? []), note]);
        }
      }
    }
    return found;
  }
}

export function user(content: string | UserPart[]): ChatMessage {
  return { role: "user", content };
}

function textPart(text: string): UserPart {
  return { type: "text", text };
}

function picturePart({ mediaType, base64, pages }: Picture): UserPart {
  const url = `data:${mediaType};base64,${base64}`;
  if (mediaType !== PDF) return { type: "image_url", image_url: { url } };
  return { type: "file", file: { filename: "pages.pdf", file_data: url }, pages };
}
