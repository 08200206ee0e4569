import { zipSync } from "fflate";
import { dateFromSerial, getFormatInfo } from "numfmt";
import { WardroomError } from "../../../errors.ts";
import type { Sheet } from "../../document.ts";
import { ENCRYPTED, refusal } from "../refusal.ts";
import { unpack } from "./archive.ts";
import { customFormats, unescapeXml } from "./excel.ts";
import { blocksText } from "./markdown.ts";
import { attribute, findAll, Parts } from "./xml.ts";

/** Some programs put a prefix before the name of each element, as in `<x:row>`. */
const PREFIX = /<(\/?)\w+:/g;
const ROW_OR_CELL = /<row\b|<c\b([^<>]*?)(?:\/>|>(.*?)<\/c>)/gs;
const CELL_WITH_VALUE =
  /(<table:table-cell\b[^<>]* office:(?:date-)?value="([^"]*)"[^<>]*(?<!\/)>).*?<\/table:table-cell>/gs;
const BUILT_IN_DATE = /^(1[4-7]|22|2[7-9]|3[0-6]|5[0-8]|7[1-8]|8[01])$/;
const BUILT_IN_TIME = /^(1[89]|2[01]|45|47)$/;
/** A workbook from an old Mac counts its days from 1904, and any other from 1900. */
const DAYS_TO_1904 = 1462;

type NumberWriter = (value: number) => string;

/** Returns each sheet that has values as CSV, with dates in ISO form. */
export async function sheetsOf(bytes: Buffer): Promise<Sheet[]> {
  try {
    const parts = new Parts(bytes.toString("latin1", 0, 2) === "PK" ? unpack(bytes) : {});
    const sheets = parts.files["xl/workbook.xml"]
      ? excelSheets(parts)
      : await otherSheets(withBareValues(parts) ?? bytes);
    return sheets.filter(({ csv }) => csv !== "");
  } catch (cause) {
    if (cause instanceof WardroomError) throw cause;
    const isEncrypted = (cause as { code?: string }).code === "encrypted";
    throw refusal(isEncrypted ? ENCRYPTED : "It is corrupt, or is not a spreadsheet. Save it again.", cause);
  }
}

/** The library that reads documents takes ten times as long over a large workbook, and keeps every cell as an object. */
function excelSheets(parts: Parts): Sheet[] {
  const relations = parts.relations("xl/workbook.xml");
  const xmlOf = (part = ""): string => parts.text(part).replace(PREFIX, "<$1");
  const xmlOfType = (wanted: string): string => xmlOf(relations.find(({ type }) => type === wanted)?.part);
  const workbook = xmlOf("xl/workbook.xml");
  const strings = findAll(xmlOfType("sharedStrings"), "si").map(stringIn);
  const writers = numberWriters(xmlOfType("styles"), /date1904="(1|true)"/.test(workbook) ? DAYS_TO_1904 : 0);

  function textOf(attributes: string, content: string): string {
    const type = attribute(attributes, "t");
    if (type === "inlineStr") return stringIn(content);
    const value = /<v\b[^<>]*>([^<]+)/.exec(content)?.[1];
    // A program that writes a workbook leaves its formulas without values, which must not pass for empty cells.
    if (value === undefined) return type === "str" ? "" : unescapeXml(formulaIn(content));
    if (type === "s") return strings[Number(value)] ?? "";
    if (type === "b") return value === "1" ? "TRUE" : "FALSE";
    if (type && type !== "n") return unescapeXml(value);
    return (writers[Number(attribute(attributes, "s"))] ?? String)(Number(value));
  }

  return findAll(workbook, "sheet").map((sheet) => {
    const xml = xmlOf(relations.find(({ id }) => id === /\s\w+:id="([^"]*)/.exec(sheet)?.[1])?.part);
    const rows: string[][] = [];
    let [row, column]: [string[], number] = [[], 0];
    for (const [match, attributes = "", content = ""] of xml.matchAll(ROW_OR_CELL)) {
      if (match === "<row") {
        [row, column] = [[], 0];
        continue;
      }
      column = columnOf(attribute(attributes, "r")) || column + 1;
      const text = textOf(attributes, content);
      if (text === "") continue;
      if (row.length === 0) rows.push(row);
      row[column - 1] = text;
    }
    return { name: unescapeXml(attribute(sheet, "name")), csv: csvOf(rows) };
  });
}

function formulaIn(cell: string): string {
  const formula = /<f\b[^<>]*>([^<]*)/.exec(cell)?.[1];
  return formula === undefined ? "" : `=${formula}`;
}

/** Returns the text of a string's runs, without its hints on pronunciation. */
function stringIn(xml: string): string {
  const runs = xml.replace(/<rPh\b.*?<\/rPh>/gs, "").matchAll(/<t\b[^<>]*>([^<]*)/g);
  const text = unescapeXml(Array.from(runs, ([, run]) => run).join(""));
  return text.replace(/_x([\dA-F]{4})_/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** Returns 1 for A7 and 28 for AB7, or 0 if a cell does not say where it is. */
function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; at < 3 && reference.charAt(at) >= "A"; at++) column = column * 26 + reference.charCodeAt(at) - 64;
  return column;
}

/** Returns how to write a number, for each style. Only dates, times and codes with leading zeros are not bare. */
function numberWriters(styles: string, addedDays: number): NumberWriter[] {
  const custom = customFormats(styles);
  const dateAndTime = (serial: number): [string, string] => {
    const [year, month, day, ...time] = dateFromSerial(serial + addedDays).map((it) => String(it).padStart(2, "0"));
    return [`${year}-${month}-${day}`, time.join(":")];
  };
  const date: NumberWriter = (serial) => dateAndTime(serial).join(" ").replace(" 00:00:00", "");
  const time: NumberWriter = (serial) => (serial < 1 ? dateAndTime(serial)[1] : date(serial));
  return findAll(findAll(styles, "cellXfs").join(""), "xf").map((style): NumberWriter => {
    const id = attribute(style, "numFmtId");
    const pattern = unescapeXml(custom.get(id) ?? "");
    if (!pattern) return BUILT_IN_DATE.test(id) ? date : BUILT_IN_TIME.test(id) ? time : String;
    if (/^0{2,}$/.test(pattern)) return (value) => String(value).padStart(value < 0 ? 0 : pattern.length, "0");
    // A duration such as [h]:mm stays a number of days.
    const { type } = /\[[hms]+\]/i.test(pattern) ? { type: "number" } : getFormatInfo(pattern);
    return type === "time" ? time : type.startsWith("date") ? date : String;
  });
}

/** An OpenDocument cell holds both its value and how that is shown, of which the library would take the second. */
function withBareValues(parts: Parts): Uint8Array | undefined {
  if (!parts.files["content.xml"]) return undefined;
  parts.edit(/^content\.xml$/, (xml) =>
    xml.replace(CELL_WITH_VALUE, (cell, start, value) =>
      /<text:p>0\d+</.test(cell) ? cell : `${start}<text:p>${value}</text:p></table:table-cell>`,
    ),
  );
  return zipSync(parts.files, { level: 0 });
}

/** Reads OpenDocument and Excel's binary formats. */
async function otherSheets(bytes: Uint8Array): Promise<Sheet[]> {
  const { default: anydoc } = await import("@firecrawl/anydoc");
  const { blocks } = await anydoc.toDocument(bytes, anydoc.formatFromBytes(bytes));
  return blocks.flatMap(({ table }, index) => {
    const before = blocks[index - 1];
    const name = before?.kind === "heading" ? blocksText([before]).replace(/^#+ /, "") : "Sheet";
    const rows = table?.grid.map((row) => row.map(({ cell }) => blocksText(cell?.blocks, "\n")));
    return rows ? { name, csv: csvOf(rows.filter((row) => row.some(Boolean))) } : [];
  });
}

function csvOf(rows: string[][]): string {
  const width = rows.reduce((widest, { length }) => Math.max(widest, length), 0);
  const field = (text = ""): string => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return rows
    .map((row) => `${Array.from(row, (it) => field(it)).join(",")}${",".repeat(width - row.length)}\n`)
    .join("");
}
