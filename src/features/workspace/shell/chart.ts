import { parseArgs } from "node:util";
import { parse } from "csv-parse/sync";
import { decodeBytesToUtf8, defineCommand } from "just-bash";
import { messageOf } from "../../../kernel/errors.ts";
import { workspaceLimits } from "../limits.ts";
import { type ChartData, drawChart, isChartKind } from "./svg-chart.ts";

const USAGE = `Usage: chart bar|line|pie [--title TITLE] [FILE] > out/NAME.svg
It reads CSV with a header. The first column has the labels, and each other column is a series of numbers.
`;

/** Draws CSV as an SVG picture. */
export const chartCommand = defineCommand("chart", async (args, { fs, cwd, stdin }) => {
  try {
    const options = { title: { type: "string", short: "t" }, help: { type: "boolean" } } as const;
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    if (values.help) return { stdout: USAGE, stderr: "", exitCode: 0 };
    const [kind = "", file = "-"] = positionals;
    if (!isChartKind(kind)) throw new Error("Name the kind of chart first: bar, line or pie.");
    const csv = file === "-" ? decodeBytesToUtf8(stdin) : await fs.readFile(fs.resolvePath(cwd, file));
    return { stdout: drawChart(kind, values.title ?? "", dataIn(csv)), stderr: "", exitCode: 0 };
  } catch (error) {
    return { stdout: "", stderr: `chart: ${messageOf(error)}\n${USAGE}`, exitCode: 2 };
  }
});

function dataIn(csv: string): ChartData {
  const delimiter = /^.*\t/.test(csv) ? "\t" : ",";
  const rows = parse(csv, { bom: true, delimiter, trim: true, skip_empty_lines: true, relax_column_count: true });
  const [first = []] = rows;
  // A first row of numbers is data, unless they are years.
  const isNumber = (text: string): boolean => text !== "" && Number.isFinite(Number(text));
  const hasHeader = first.slice(1).some((text) => !isNumber(text) || /^(19|20)\d\d$/.test(text));
  const body = hasHeader ? rows.slice(1) : rows;
  if (first.length < 2 || body.length === 0) throw new Error("It needs a column of labels and one of numbers.");
  if (body.length * (first.length - 1) > workspaceLimits.chartValues)
    throw new Error(`It has more than ${workspaceLimits.chartValues} values. Group them first.`);

  const numberIn = (row: string[], column: number): number | undefined => {
    const text = row[column] ?? "";
    if (text === "" || isNumber(text)) return text === "" ? undefined : Number(text);
    throw new Error(`"${text.slice(0, 40)}", in the row for "${row[0]?.slice(0, 40)}", is not a bare number.`);
  };
  return {
    labels: body.map(([label = ""]) => label),
    series: first.slice(1).map((name, index) => ({
      name: hasHeader ? name : "",
      values: body.map((row) => numberIn(row, index + 1)),
    })),
  };
}
