import type { SourceRow } from "../tables.ts";
import { joinPostings, lengthOf, type Postings, pickPostings, sizeOf } from "./postings.ts";
import { type Sketches, sketchAt } from "./sketches.ts";

export type IndexedSource = Pick<SourceRow, "id" | "name" | "label" | "edition" | "space">;

/** Up to 32 passages with one label, as a search scans them. */
export interface IndexPart {
  /** Each passage's source, and its position there. An object for each passage would slow the garbage collector. */
  sources: IndexedSource[];
  positions: number[];
  postings: Postings;
  /** The total number of terms in its passages. */
  length: number;
  /** Undefined if the active model has not embedded its passages. */
  sketches: Sketches | undefined;
}

export function partOf({ sources, positions, postings, sketches }: Omit<IndexPart, "length">): IndexPart {
  let length = 0;
  for (let passage = 0; passage < sizeOf(postings); passage++) length += lengthOf(postings, passage);
  return { sources, positions, postings, length, sketches };
}

/** Merges parts into one. Either all of them must have sketches, or none. */
export function joinParts(parts: IndexPart[]): IndexPart {
  return partOf({
    sources: parts.flatMap(({ sources }) => sources),
    positions: parts.flatMap(({ positions }) => positions),
    postings: joinPostings(parts.map(({ postings }) => postings)),
    sketches: parts[0]?.sketches && Buffer.concat(parts.map(({ sketches }) => sketches as Sketches)),
  });
}

/** Returns the passages of the sources whose names are wanted. Each source is tested once. */
export function partsNamed(parts: IndexPart[], isWanted: (name: string) => boolean): IndexPart[] {
  const verdicts = new Map<IndexedSource, boolean>();
  const wanted = (source: IndexedSource): boolean => {
    if (!verdicts.has(source)) verdicts.set(source, isWanted(source.name));
    return verdicts.get(source) as boolean;
  };
  return parts
    .filter(({ sources }) => sources.some(wanted))
    .map((part) => (part.sources.every(wanted) ? part : filterPart(part, wanted)));
}

export function filterPart(
  { sources, positions, postings, sketches }: IndexPart,
  wanted: (source: IndexedSource) => boolean,
): IndexPart {
  const passages = sources.flatMap((source, passage) => (wanted(source) ? passage : []));
  return partOf({
    sources: sources.filter(wanted),
    positions: passages.map((passage) => positions[passage] as number),
    postings: pickPostings(postings, passages),
    sketches: sketches && Buffer.concat(passages.map((passage) => sketchAt(sketches, sources.length, passage))),
  });
}
