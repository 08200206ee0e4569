import type { Block, CellSlot, Document, Inline, List, Table } from "@firecrawl/anydoc";
import type { DocumentFormat } from "../../document.ts";
import { markdownTable } from "../tables.ts";
import { checkBox, SLIDE_START } from "./xml.ts";

const ROMAN = { m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 };

/**
 * The library's own Markdown leaves a merged cell's other places empty, drops pictures without a mark, and escapes
 * punctuation that a search should find. `sheetNotes` has a text to put under each sheet's name.
 */
export function markdownOf(
  { blocks, notes }: Document,
  format: DocumentFormat,
  sheetNotes: Map<string, string>,
): string {
  const body = blocks.map((block) => {
    const text = blockText(block);
    return format === "presentation" && block.kind === "blockQuote" ? `Speaker's notes:\n${text}` : text;
  });
  for (const [name, note] of sheetNotes) {
    const at = body.indexOf(`## ${name}`);
    // The library names no sheet that is empty, or that is the only one.
    if (at >= 0) body.splice(at + 1, 0, note);
    else if (note) body.push(sheetNotes.size > 1 ? `## ${name}` : "", note);
  }
  const footnotes = notes.map(({ id, blocks }) => `[^${id}]: ${blocksText(blocks)}`);
  let slide = 0;
  return [...body, ...footnotes]
    .filter(Boolean)
    .join("\n\n")
    .replace(RegExp(`(?:#+ )?${SLIDE_START}(.*)`, "g"), (_, state) => `# Slide ${++slide} ${state}`.trim());
}

export function blocksText(blocks: Block[] = [], separator = "\n\n"): string {
  return blocks.map(blockText).filter(Boolean).join(separator);
}

function blockText(block: Block): string {
  if (block.table) return tableText(block.table);
  if (block.list) return listText(block.list);
  if (block.blocks) return blocksText(block.blocks).replace(/^(?=.)/gm, "> ");
  if (block.kind === "codeBlock") return `\`\`\`${block.lang ?? ""}\n${block.text}\n\`\`\``;
  const text = inlinesText(block.content).trim();
  return text && block.kind === "heading" ? `${"#".repeat(block.level ?? 1)} ${text.replaceAll("\n", " ")}` : text;
}

function inlinesText(inlines: Inline[] = []): string {
  return inlines.map(inlineText).join("");
}

function inlineText({ kind, text = "", style, content, target, alt, noteId }: Inline): string {
  if (kind === "lineBreak") return "\n";
  if (kind === "noteRef") return `[^${noteId}]`;
  if (kind === "image") return alt ? `[picture: ${alt}]` : "[picture]";
  if (kind !== "link") return style?.strike ? text.replace(/\S(.*\S)?/s, "[deleted: $&]") : text;
  const label = inlinesText(content);
  return target?.kind === "external" && target.value !== label ? `[${label}](${target.value})` : label;
}

function listText({ items, start, marker }: List): string {
  const lines = items.map(({ blocks, checked, markerLabel }, index) => {
    const label = markerLabel ?? (marker === "bullet" ? "-" : `${ordinal(start + index, marker)}.`);
    const box = checked === undefined ? "" : checkBox(checked);
    return `${label} ${box}${blocksText(blocks, "\n").replaceAll("\n", "\n   ")}`;
  });
  return lines.join("\n");
}

/** Other text refers to an item by its label, as in "see (b)", so letters and Roman numerals are kept. */
function ordinal(number: number, marker: string): string {
  if (marker === "decimal" || number < 1 || number > 3999) return String(number);
  let [label, rest] = ["", number];
  if (marker.endsWith("Alpha")) label = String.fromCharCode(97 + ((number - 1) % 26)).repeat(Math.ceil(number / 26));
  else for (const [letters, value] of Object.entries(ROMAN)) for (; rest >= value; rest -= value) label += letters;
  return marker.startsWith("upper") ? label.toUpperCase() : label;
}

/** A merged cell's text stands in each place that it covers, so that every row can be read alone. */
function tableText({ grid, kind }: Table): string {
  const isLayout = kind === "layout" || (grid.length === 1 && grid[0]?.length === 1);
  if (isLayout) return blocksText(grid.flat().flatMap(({ cell }) => cell?.blocks ?? []));
  const textOf = ({ cell, originRow = 0, originCol = 0 }: CellSlot): string =>
    blocksText((cell ?? grid[originRow]?.[originCol]?.cell)?.blocks);
  return markdownTable(grid.map((row) => row.map(textOf)));
}
