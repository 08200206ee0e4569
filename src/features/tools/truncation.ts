import type { ToolRequest } from "./client.ts";
import { ToolServerError } from "./errors.ts";
import { toolLimits } from "./limits.ts";
import type { Definition } from "./listing.ts";
import { isBinary } from "./redaction.ts";
import { pageOf } from "./result-pages.ts";

/** For each kind of result: the field that lists its items, how to get an item's block, and how to make one an item. */
const shapes = {
  "tools/call": { list: "content", blockOf: (item: Definition) => item, wrap: (block: Definition) => block },
  "prompts/get": {
    list: "messages",
    blockOf: (item: Definition) => item.content,
    wrap: (content: Definition) => ({ role: "user", content }),
  },
  "resources/read": {
    list: "contents",
    blockOf: (resource: Definition) => ({ type: "resource", resource }),
    wrap: ({ resource, text }: Definition, { uri }: Definition) => resource ?? { uri, mimeType: "text/plain", text },
  },
};

const LABEL_CHARACTERS = 256;

/** Cuts a result's text to `limit` characters. `keep` stores the whole text, and returns its id for `tools_more`. */
export function truncateResult(
  result: Definition,
  request: ToolRequest,
  limit: number,
  keep: (text: string) => string,
): Definition {
  const { list, blockOf, wrap } = shapes[result.isError && result.content ? "tools/call" : request.method];
  const { structuredContent: structured, ...rest } = result;
  const items = (rest[list] ?? []) as Definition[];
  if (!Array.isArray(items) || !items.every(isObject)) throw new ToolServerError("gave a result that is not valid MCP");
  const notes: string[] = [];

  const textOver = sizeOf(rest) > limit;
  const output: Definition = textOver ? { ...(result.isError === true && { isError: true }) } : rest;
  let shown: unknown[] = items;
  if (textOver) {
    const blocks = items.map<unknown>(blockOf).filter(isObject);
    const whole = blocks
      .filter((block) => !binaryIn(block))
      .map(textOf)
      .join("\n");
    const text = pageOf(whole, 0, limit);
    const binaries = blocks.map(binaryIn).filter(isObject);
    const dropped = binaries.splice(toolLimits.binaryBlocks).length;
    if (dropped > 0) notes.push(`${dropped} more images, sounds or files were left out.`);
    shown = [...(text ? [{ type: "text", text }] : []), ...binaries].map((block) => wrap(block, request.params));
    if (text !== whole) {
      notes.push(
        `This result was cut after ${text.length} of ${whole.length} characters. For the rest, ${more(keep(whole), text.length)}`,
      );
    }
  }
  if (structured !== undefined && sizeOf(structured) <= limit) output.structuredContent = structured;
  else if (structured !== undefined) {
    notes.push(
      `The structured form of this result was too long. For all of it as JSON, ${more(keep(JSON.stringify(structured)), 0)}`,
    );
  }
  output[list] =
    notes.length > 0 ? [...shown, wrap({ type: "text", text: `[${notes.join(" ")}]` }, request.params)] : shown;
  return output;
}

function more(id: string, offset: number): string {
  return `call tools_more with ${JSON.stringify({ id, offset })}.`;
}

/** Returns the ids under which the parts of a result that was cut are kept, from the note at its end. */
export function keptIdsIn(text: string): string[] {
  const note = text.slice(text.lastIndexOf("\n") + 1);
  return [...note.matchAll(/call tools_more with \{"id":"([\w-]+)"/g)].map(([, id]) => id as string);
}

function isObject(value: unknown): value is Definition {
  return typeof value === "object" && value !== null;
}

/** Returns roughly its length as JSON, without binary content. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length + 2;
  if (!isObject(value)) return 5;
  let size = 2;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += key.length + (isBinary(value, key) ? 0 : sizeOf(value[key]));
  return size;
}

function textOf(block: Definition): string {
  const text = block.text ?? (block.resource as Definition | undefined)?.text;
  return typeof text === "string" ? text : JSON.stringify(block);
}

/** Returns only the block's binary content and short labels, so that no other field can carry text past the limit. */
function binaryIn(block: Definition): Definition | undefined {
  const label = (text: unknown): string | undefined =>
    typeof text === "string" ? text.slice(0, LABEL_CHARACTERS) : undefined;
  const { type, data, mimeType, resource } = block;
  if (isBinary(block, "data")) return { type, data, mimeType: label(mimeType) };
  if (!isObject(resource) || !isBinary(resource, "blob")) return undefined;
  const pages = typeof resource.pages === "number" ? resource.pages : undefined;
  return {
    type: "resource",
    resource: { uri: label(resource.uri), mimeType: label(resource.mimeType), blob: resource.blob, pages },
  };
}
