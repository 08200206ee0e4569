import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { type Capability, defineCapability } from "../gate/capability.ts";
import { packageRoot } from "../version.ts";

const SECTION_CHARACTERS = 4000;

const FILLER = new Set(
  "a an and are can do does for how i in is it me my of on or the to what when why with you work".split(" "),
);

/** A newcomer's question is more likely to be about these, and less likely to be about a generated table. */
const weights: [page: RegExp, weight: number][] = [
  [/README|configuration\.|people|permissions|rooms/, 1.3],
  [/reference|capabilities/, 0.6],
];

interface Section {
  page: string;
  heading: string;
  text: string;
}

type Indexed = Section & { title: string[]; stems: string[]; weight: number };

function stemsOf(text: string): string[] {
  const words = (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).filter((word) => !FILLER.has(word));
  return words.map((word) =>
    word
      .replace(/(?<=...)s$/, "")
      .replace(/(?<=....)(ing|ed|al|e)$/, "")
      .replace(/ll$/, "l"),
  );
}

function readManual(): Indexed[] {
  const pages = readdirSync(join(packageRoot, "docs")).filter((page) => page.endsWith(".md"));
  return ["README.md", ...pages.map((page) => `docs/${page}`)].flatMap((page) =>
    readFileSync(join(packageRoot, page), "utf8")
      .split(/^#{2,3} /m)
      .flatMap((section) => {
        const [heading = "", ...lines] = section.replace(/^# /, "").split(/\r?\n/);
        const text = lines.join("\n").trim().slice(0, SECTION_CHARACTERS);
        const weight = weights.find(([pattern]) => pattern.test(page))?.[1] ?? 1;
        return text ? { page, heading, text, weight, title: stemsOf(heading), stems: stemsOf(`${page} ${text}`) } : [];
      }),
  );
}

/** BM25 over the text, and a bonus for the share of the heading that the query covers. */
function rank(sections: Indexed[], query: string): Section[] {
  const average = sections.reduce((sum, { stems }) => sum + stems.length, 0) / sections.length;
  const words = [...new Set(stemsOf(query))].map((word) => {
    const holders = sections.filter(({ title, stems }) => title.includes(word) || stems.includes(word));
    return { word, rarity: Math.log(1 + sections.length / (1 + holders.length)) };
  });
  const scoreOf = ({ title, stems, weight }: Indexed): number =>
    words.reduce((sum, { word, rarity }) => {
      const count = stems.filter((stem) => stem === word).length;
      const inHeading = title.includes(word) ? 0.5 + 1 / title.length : 0;
      return sum + weight * rarity * (count / (count + 0.5 + stems.length / average) + inHeading);
    }, 0);
  return sections
    .map((section) => ({ ...section, score: scoreOf(section) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ page, heading, text }) => ({ page, heading, text }));
}

export function manualCapability(): Capability {
  let manual: Indexed[] | undefined;
  return defineCapability({
    name: "manual_search",
    summary: "Search Wardroom's own manual by keywords.",
    effect: "read",
    access: "people",
    input: z.object({ query: z.string().min(1).max(500) }),
    run({ query }) {
      manual ??= readManual();
      return { results: rank(manual, query).slice(0, 3) };
    },
  });
}
