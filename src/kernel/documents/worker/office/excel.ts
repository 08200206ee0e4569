import { format, getFormatInfo } from "numfmt";
import { WardroomError } from "../../../errors.ts";
import { documentLimits } from "../../limits.ts";
import { attribute, elements, findAll, mark, type Parts, textIn } from "./xml.ts";

/** The formats that Excel has built in and that change what a number means. */
const BUILT_IN: Record<string, string> = { 9: "0%", 10: "0.00%" };
/** The built-in formats for dates and times in Chinese, Japanese, Korean and Thai, which the library reads as numbers. */
const ASIAN_DATE = /(?<= numFmtId=")(2[7-9]|3[0-6]|5[0-8]|7[1-8]|8[01])(?=")/g;
const FILLED_CELL = /<c r="([A-Z]+)(\d+)"[^<>]*(?<!\/)>(?!<\/c>)/g;
const DATE_AND_TIME = "22";
const ENTITIES: Record<string, string> = { quot: '"', apos: "'", lt: "<", gt: ">", amp: "&" };

export function markExcel(parts: Parts): void {
  parts.edit(/^xl\/styles\.xml$/, (xml) => {
    const custom = customFormats(xml);
    return xml.replace(ASIAN_DATE, (id) => (custom.has(id) ? id : DATE_AND_TIME));
  });
  const patterns = patternsByStyle(parts.text("xl/styles.xml"));
  parts.edit(/^xl\/worksheets\/[^/]+\.xml$/, (xml) => {
    checkArea(xml);
    return xml.replace(elements("c"), (cell) => asShown(cell, patterns));
  });
}

/** The library fills in every empty cell between the values, so one stray value in the last row would exhaust it. */
function checkArea(sheet: string): void {
  let [top, left, bottom, right, last] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY, 0, 0, ""];
  for (const [, letters = "", digits] of sheet.matchAll(FILLED_CELL)) {
    const column = [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0);
    if (column > right) last = letters;
    [top, bottom] = [Math.min(top, Number(digits)), Math.max(bottom, Number(digits))];
    [left, right] = [Math.min(left, column), Math.max(right, column)];
  }
  if (!last || (bottom - top + 1) * (right - left + 1) <= documentLimits.sheetArea) return;
  const message = `A sheet's values reach to row ${bottom} and column ${last}, which spans more than ${documentLimits.sheetArea.toLocaleString("en")} cells. Delete any stray values there, or save it as CSV.`;
  throw new WardroomError("TOO_LARGE", message);
}

/**
 * Returns a note for each sheet, by its name, with what the library leaves out: that it is hidden, its comments,
 * and its charts and pictures.
 */
export function sheetNotes(parts: Parts): Map<string, string> {
  const relations = parts.relations("xl/workbook.xml");
  const notes = findAll(parts.text("xl/workbook.xml"), "sheet").map((sheet): [string, string] => {
    const part = relations.find(({ id }) => id === attribute(sheet, "r:id"))?.part ?? "";
    const related = (wanted: string): string[] =>
      parts.relations(part).flatMap(({ type, part }) => (type === wanted ? [parts.text(part)] : []));
    const drawings = related("drawing").join("");
    const marks = [
      /hidden/i.test(attribute(sheet, "state")) ? "[This sheet is hidden.]" : "",
      ...findAll(related("comments").join(""), "comment").map((it) =>
        mark(`comment on ${attribute(it, "ref")}`, textIn(it, "t")),
      ),
      mark("text box", textIn(drawings, "a:t")),
      /<(\w+:)?(pic|graphicFrame)\b/.test(drawings) ? "[picture or chart]" : "",
    ];
    return [unescapeXml(attribute(sheet, "name")), unescapeXml(marks.filter(Boolean).join("\n"))];
  });
  return new Map(notes);
}

export function customFormats(styles: string): Map<string, string> {
  return new Map(findAll(styles, "numFmt").map((it) => [attribute(it, "numFmtId"), attribute(it, "formatCode")]));
}

/** Returns each style's number format, if it adds a unit or leading zeros. Dates are clearer as the library has them. */
function patternsByStyle(styles: string): (string | undefined)[] {
  const custom = customFormats(styles);
  return findAll(findAll(styles, "cellXfs").join(""), "xf").map((style) => {
    const id = attribute(style, "numFmtId");
    const pattern = unescapeXml(custom.get(id) ?? BUILT_IN[id] ?? "");
    return /[%"\p{Sc}]|^00/u.test(pattern) && !/date|time|error/.test(getFormatInfo(pattern).type)
      ? pattern
      : undefined;
  });
}

/** The library gives the bare number, so 15% would read as 0.15, and the postcode 01067 as 1067. */
function asShown(cell: string, patterns: (string | undefined)[]): string {
  const value = /<v>([^<]+)/.exec(cell)?.[1];
  const [pattern, type] = [patterns[Number(attribute(cell, "s"))], attribute(cell, "t")];
  const asText = (text: string): string => {
    const place = attribute(cell, "r") && ` r="${attribute(cell, "r")}"`;
    return `<c${place} t="inlineStr"><is><t>${text}</t></is></c>`;
  };
  if (value === undefined) {
    // A program that writes a workbook does not calculate it, and leaves its formulas without values.
    return cell.includes("<f") && type !== "str" ? asText(mark("formula, not calculated", textIn(cell, "f"))) : cell;
  }
  if (type === "e") return asText(value);
  if (!pattern || (type && type !== "n")) return cell;
  return asText(format(pattern, Number(value), { throws: false }).replaceAll("&", "&amp;").replaceAll("<", "&lt;"));
}

export function unescapeXml(xml: string): string {
  return xml.replace(/&(#x?)?(\w+);/g, (whole, base: string | undefined, name: string) =>
    base ? String.fromCodePoint(Number.parseInt(name, base === "#x" ? 16 : 10)) : (ENTITIES[name] ?? whole),
  );
}
