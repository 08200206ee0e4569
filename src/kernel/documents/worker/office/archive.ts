import { unzipSync, zipSync } from "fflate";
import { WardroomError } from "../../../errors.ts";
import { documentLimits } from "../../limits.ts";
import { ENCRYPTED, refusal } from "../refusal.ts";
import { markExcel, sheetNotes } from "./excel.ts";
import { markOpenDocument } from "./open-document.ts";
import { markPowerPoint } from "./powerpoint.ts";
import { markWord } from "./word.ts";
import { Parts } from "./xml.ts";

const MEDIA = /\.(png|jpe?g|gif|bmp|tiff?|webp|emf|wmf|mp[34]|m4[av]|mov|wav|wmv|avi|[ot]tf|odttf|fntdata)$/i;
const FILLED_CELL = /<(?:\w+:)?(?:v|is)>|office:value-type=/g;

export function tooLarge(): WardroomError {
  const message = `It unpacks to more than can be read (${documentLimits.unpackedMegabytes} MB). Split it, or save a large sheet as CSV.`;
  return new WardroomError("TOO_LARGE", message);
}

/**
 * The library leaves out check boxes, equations, comments and more without a word. So this writes each of them into
 * the document's XML as ordinary text, and returns the archive for the library to read.
 */
export function rewriteArchive(bytes: Buffer): { archive: Uint8Array; notes: Map<string, string> } {
  const parts = new Parts(unpack(bytes));
  if (parts.text("META-INF/manifest.xml").includes("encryption-data")) throw refusal(ENCRYPTED);
  checkCells(parts);
  for (const mark of [markWord, markExcel, markPowerPoint, markOpenDocument]) mark(parts);
  return { archive: zipSync(parts.files, { level: 0 }), notes: sheetNotes(parts) };
}

/** Sizes are checked before anything is unpacked. Pictures and films are not read, and each shrinks to one byte. */
export function unpack(bytes: Buffer): Record<string, Uint8Array> {
  const media: Record<string, Uint8Array> = {};
  let total = 0;
  unzipSync(bytes, {
    filter({ name, originalSize }) {
      if (MEDIA.test(name)) media[name] = Uint8Array.of(0);
      else total += originalSize;
      return false;
    },
  });
  if (total > documentLimits.unpackedMegabytes * 2 ** 20) throw tooLarge();
  return { ...media, ...unzipSync(bytes, { filter: ({ name }) => !MEDIA.test(name) && !name.endsWith("/") }) };
}

function checkCells(parts: Parts): void {
  let cells = 0;
  for (const name of parts.named(/^(xl\/worksheets\/[^/]+|content)\.xml$/)) {
    for (const _ of parts.text(name).matchAll(FILLED_CELL)) {
      if (++cells <= documentLimits.cells) continue;
      const message = `It has more than ${documentLimits.cells.toLocaleString("en")} cells. Split it, or save it as CSV.`;
      throw new WardroomError("TOO_LARGE", message);
    }
  }
}
