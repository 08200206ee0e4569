export interface ChartData {
  labels: string[];
  /** Each has one value for each label, or none where it is missing. */
  series: { name: string; values: (number | undefined)[] }[];
}

/** The part of a chart under its title and legend. */
interface Drawing {
  height: number;
  shapes: string[];
  legend: string[];
}

const WIDTH = 720;
const MARGIN = 24;
/** About the width of a character, which a drawing cannot measure. */
const CHARACTER = 7.5;
const LINE = 22;
const [INK, GRID] = ["#1f2933", "#d9dee3"];
/** Okabe and Ito's colours, which people with colour blindness can tell apart, and a grey. */
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#7b8794"];

const kinds = { bar: bars, line: lines, pie };

export function isChartKind(name: string): name is keyof typeof kinds {
  return Object.hasOwn(kinds, name);
}

/** Returns an SVG of plain shapes and text, which the web app draws without being asked. */
export function drawChart(kind: keyof typeof kinds, title: string, data: ChartData): string {
  const { height, shapes, legend } = kinds[kind](data);
  const head = title ? [text(MARGIN, MARGIN + 6, clip(title, 75), { "font-size": 17, "font-weight": "bold" })] : [];
  let [x, y] = [MARGIN, MARGIN + (title ? 32 : 0)];
  for (const [index, name] of legend.map((it) => clip(it, 60)).entries()) {
    const width = 32 + name.length * CHARACTER;
    if (x > MARGIN && x + width > WIDTH) [x, y] = [MARGIN, y + LINE];
    head.push(element("rect", { x, y: y - 6, width: 12, height: 12, fill: colourOf(index) }), text(x + 18, y, name));
    x += width;
  }
  const top = y + (legend.length > 0 ? LINE : 0);
  const size = { width: WIDTH, height: Math.ceil(top + height + MARGIN) };
  const root = { xmlns: "http://www.w3.org/2000/svg", ...size, viewBox: `0 0 ${size.width} ${size.height}` };
  const content = [
    element("title", {}, escapeXml(title || "Chart")),
    element("rect", { ...size, fill: "#ffffff" }),
    ...head,
    element("g", { transform: `translate(0 ${top})` }, shapes.join("\n")),
  ];
  return `${element("svg", { ...root, "font-family": "sans-serif", "font-size": 13, fill: INK }, content.join("\n"))}\n`;
}

/** Bars lie on their sides, so that any number of long labels fit. */
function bars({ labels, series }: ChartData): Drawing {
  const names = labels.map((label) => clip(label, 30));
  const values = series.flatMap((it) => it.values.map((value) => value ?? 0));
  const room = widthOf(values.map(format)) + 8;
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const left = MARGIN + widthOf(names) + 8;
  const xOf = scale(low, high, left + (low < 0 ? room : 0), WIDTH - MARGIN - room);
  const band = series.length * LINE + 8;
  const shapes = names.flatMap((name, row) => [
    text(left - 8, row * band + (band - 8) / 2, name, { "text-anchor": "end" }),
    ...series.flatMap(({ values }, index) => {
      const [value, y] = [values[row], row * band + index * LINE];
      if (value === undefined) return [];
      const [start, end] = [xOf(Math.min(value, 0)), xOf(Math.max(value, 0))];
      return [
        element("rect", { x: start, y, width: end - start, height: LINE - 2, fill: colourOf(index) }),
        text(value < 0 ? start - 6 : end + 6, y + 10, format(value), { "text-anchor": value < 0 ? "end" : "start" }),
      ];
    }),
  ]);
  const height = names.length * band - 8;
  shapes.push(element("line", { x1: xOf(0), x2: xOf(0), y1: -4, y2: height + 2, stroke: GRID }));
  return { height, shapes, legend: legendOf(series) };
}

function lines({ labels, series }: ChartData): Drawing {
  const height = 300;
  const ticks = ticksFor(series.flatMap(({ values }) => values.filter((value) => value !== undefined)));
  const names = labels.map((label) => clip(label, 20));
  const [left, right] = [MARGIN + widthOf(ticks.map(format)) + 8, WIDTH - Math.max(MARGIN, widthOf(names) / 2)];
  const xOf = scale(0, labels.length - 1, left, right);
  const yOf = scale(ticks[0] ?? 0, ticks.at(-1) ?? 1, height, 0);
  const every = Math.ceil((names.length * (widthOf(names) + 16)) / (right - left));
  const shapes = [
    ...ticks.flatMap((tick) => [
      element("line", { x1: left, x2: right, y1: yOf(tick), y2: yOf(tick), stroke: GRID }),
      text(left - 8, yOf(tick), format(tick), { "text-anchor": "end" }),
    ]),
    ...names.flatMap((name, at) => (at % every ? [] : text(xOf(at), height + 18, name, { "text-anchor": "middle" }))),
    ...series.flatMap(({ values }, index) => {
      const points = values.flatMap((value, at) => (value === undefined ? [] : { cx: xOf(at), cy: yOf(value) }));
      const path = points.map(({ cx, cy }) => `${round(cx)},${round(cy)}`).join(" ");
      return [
        element("polyline", { points: path, fill: "none", stroke: colourOf(index), "stroke-width": 2 }),
        ...(points.length > 40 ? [] : points.map((it) => element("circle", { ...it, r: 3, fill: colourOf(index) }))),
      ];
    }),
  ];
  return { height: height + 18, shapes, legend: legendOf(series) };
}

/** It shows the first series. There are only so many colours, so the smallest slices become one. */
function pie({ labels, series }: ChartData): Drawing {
  const all = labels
    .map((label, at) => ({ label, value: series[0]?.values[at] ?? 0 }))
    .sort((a, b) => b.value - a.value);
  const sum = (slices: typeof all): number => slices.reduce((total, { value }) => total + value, 0);
  const total = sum(all);
  if (total <= 0 || all.some(({ value }) => value < 0)) throw new Error("A pie needs numbers above zero. Use bar.");
  const rest = all.length > COLOURS.length ? all.splice(COLOURS.length - 1) : [];
  const slices = rest.length > 0 ? [...all, { label: `${rest.length} others`, value: sum(rest) }] : all;
  const [radius, cx] = [140, WIDTH / 2];
  const pointAt = (share: number): string =>
    `${round(cx + radius * Math.sin(2 * Math.PI * share))} ${round(radius - radius * Math.cos(2 * Math.PI * share))}`;
  const shapes = slices.map(({ value }, index) => {
    const start = sum(slices.slice(0, index)) / total;
    // An arc cannot be a whole circle, so each slice has two.
    const arcs = [0.5, 1].map((part) => `A${radius} ${radius} 0 0 1 ${pointAt(start + (part * value) / total)}`);
    return element("path", { d: `M${cx} ${radius} L${pointAt(start)} ${arcs.join(" ")} Z`, fill: colourOf(index) });
  });
  const legend = slices.map(
    ({ label, value }) => `${clip(label, 30)}: ${format(value)} (${Math.round((100 * value) / total)}%)`,
  );
  return { height: 2 * radius, shapes, legend };
}

function legendOf(series: ChartData["series"]): string[] {
  return series.length > 1 ? series.map(({ name }) => name) : [];
}

/** Returns round numbers that span the values. */
function ticksFor(values: number[]): number[] {
  const [low, high] = values.length > 0 ? [Math.min(...values), Math.max(...values)] : [0, 1];
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((it) => it * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, at) => (first + at) * step);
}

function scale(low: number, high: number, from: number, to: number): (value: number) => number {
  return (value) => from + ((value - low) / (high - low || 1)) * (to - from);
}

function format(value: number): string {
  return value.toLocaleString(
    "en",
    Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 },
  );
}

function colourOf(index: number): string {
  return COLOURS[index % COLOURS.length] as string;
}

function widthOf(texts: string[]): number {
  return Math.max(...texts.map(({ length }) => length)) * CHARACTER;
}

function clip(label: string, characters: number): string {
  return label.length > characters ? `${label.slice(0, characters - 1)}…` : label;
}

function round(value: number): number {
  return Math.round(value * 10) / 10;
}

/** `y` is the middle of the text. */
function text(x: number, y: number, content: string, more: Record<string, string | number> = {}): string {
  return element("text", { x, y: y + 4.5, ...more }, escapeXml(content));
}

function element(name: string, attributes: Record<string, string | number>, content = ""): string {
  const list = Object.entries(attributes).map(([key, it]) => ` ${key}="${typeof it === "number" ? round(it) : it}"`);
  return `<${name}${list.join("")}${content ? `>${content}</${name}>` : "/>"}`;
}

/** XML has no way to write a control character. */
function escapeXml(content: string): string {
  const printable = content.toWellFormed().replace(/[\p{Cc}\uFFFE\uFFFF]/gu, " ");
  return printable.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}
