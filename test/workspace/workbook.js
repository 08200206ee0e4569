import { zipSync } from "fflate";

const SCHEMAS = "http://schemas.openxmlformats.org";
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const RELATION = `${SCHEMAS}/officeDocument/2006/relationships`;

export const TEAMS = ["Core", "Sales", "Ops", "Design", "Data"];

/** An Excel workbook of expenses. Row `n` has the team `n % 5`, a date, and `n % 100 + 0.5` shown as dollars. */
export function expenses(count) {
  const strings = ["id", "team", "amount", "date", "note", 'Taxi, "late"', ...TEAMS];
  const string = (place, text) => `<c r="${place}" t="s"><v>${strings.indexOf(text)}</v></c>`;
  const number = (place, value, style) => `<c r="${place}" s="${style}"><v>${value}</v></c>`;
  const header = [..."ABCDE"].map((column, at) => string(`${column}1`, strings[at]));
  const rows = Array.from({ length: count }, (_, n) => [
    number(`A${n + 2}`, n, 0),
    string(`B${n + 2}`, TEAMS[n % 5]),
    number(`C${n + 2}`, (n % 100) + 0.5, 2),
    number(`D${n + 2}`, 46_023 + (n % 365), 1),
    string(`E${n + 2}`, strings[5]),
  ]);
  const data = [header, ...rows].map((cells, at) => `<row r="${at + 1}">${cells.join("")}</row>`).join("");
  const relations = (targets) =>
    `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${Object.entries(targets)
      .map(([type, target]) => `<Relationship Id="${type}" Type="${RELATION}/${type}" Target="${target}"/>`)
      .join("")}</Relationships>`;
  const parts = {
    "[Content_Types].xml": `<Types xmlns="${SCHEMAS}/package/2006/content-types"><Override PartName="/xl/workbook.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"/></Types>`,
    "_rels/.rels": relations({ officeDocument: "xl/workbook.xml" }),
    "xl/workbook.xml": `<workbook ${MAIN} xmlns:r="${RELATION}"><sheets><sheet name="Expenses" sheetId="1" r:id="worksheet"/></sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": relations({
      worksheet: "worksheets/sheet1.xml",
      sharedStrings: "sharedStrings.xml",
      styles: "styles.xml",
    }),
    "xl/styles.xml": `<styleSheet ${MAIN}><numFmts><numFmt numFmtId="164" formatCode="&quot;$&quot;#,##0.00"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>`,
    "xl/sharedStrings.xml": `<sst ${MAIN}>${strings.map((text) => `<si><t>${text}</t></si>`).join("")}</sst>`,
    "xl/worksheets/sheet1.xml": `<worksheet ${MAIN}><sheetData>${data}</sheetData></worksheet>`,
  };
  return Buffer.from(zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, Buffer.from(xml)]))));
}
