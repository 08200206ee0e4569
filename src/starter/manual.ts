import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { type Capability, defineCapability } from "../gate/capability.ts";
import { packageRoot } from "../version.ts";

const SECTION_CHARACTERS = 4000;

const FILLER = new Set(
  "a an and are can do does for how i in is it me my of on or the to what when why with you work".split(" "),
);

export interface Section {
  page: string;
  heading: string;
  text: string;
}

function stemsOf(text: string): string[] {
  const words = (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).filter((word) => !FILLER.has(word));
  return words.map((word) => word.replace(/(?<=...)(ing|als?|ed|es|e|s)$/, ""));
}

function readManual(): (Section & { title: string[]; stems: string[] })[] {
  const folder = join(packageRoot, "docs");
  return readdirSync(folder)
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) =>
      readFileSync(join(folder, page), "utf8")
        .split(/^#{2,3} /m)
        .map((section) => {
          const [first = "", ...lines] = section.replace(/^# /, "").split(/\r?\n/);
          const text = lines.join("\n").trim().slice(0, SECTION_CHARACTERS);
          return { page, heading: first, text, title: stemsOf(first), stems: stemsOf(`${page} ${text}`) };
        }),
    )
    .filter(({ text }) => text !== "");
}

export function manualCapability(): Capability {
  let manual: ReturnType<typeof readManual> | undefined;
  return defineCapability({
    name: "manual_search",
    summary: "Search Wardroom's own manual by keywords.",
    effect: "read",
    access: "people",
    input: z.object({ query: z.string().min(1).max(500) }),
    run({ query }) {
      manual ??= readManual();
      const sections = manual;
      // BM25, with a word in the heading counted as several.
      const average = sections.reduce((sum, { stems }) => sum + stems.length, 0) / sections.length;
      const scores = sections.map(() => 0);
      for (const word of new Set(stemsOf(query))) {
        const counts = sections.map(
          ({ title, stems }) =>
            stems.filter((it) => it === word).length + (title.includes(word) ? 12 / title.length : 0),
        );
        const rarity = Math.log(1 + sections.length / (1 + counts.filter(Boolean).length));
        counts.forEach((count, index) => {
          const length = (sections[index]?.stems.length ?? 0) / average;
          scores[index] = (scores[index] ?? 0) + (rarity * count) / (count + 2 + length);
        });
      }
      const ranked = sections
        .map((section, index) => ({ section, score: scores[index] ?? 0 }))
        .filter(({ score }) => score > 0);
      const best = ranked.sort((a, b) => b.score - a.score).slice(0, 3);
      return { results: best.map(({ section: { page, heading, text } }) => ({ page, heading, text })) };
    },
  });
}
