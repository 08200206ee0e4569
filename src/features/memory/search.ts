import { indexTermsOf, queryTermsOf, wordsIn } from "../../kernel/search/analyser.ts";
import type { NoteRow } from "./tables.ts";

/** A shorter term would be the start of too many words. */
const MIN_PREFIX = 4;

/**
 * Returns the notes that have any of the query's words, best first. A word that few notes have counts for more, and one
 * that begins a longer word counts too, so that "prefer" finds "prefers". Notes that tie keep their order.
 */
export function rankNotes(notes: NoteRow[], query: string): NoteRow[] {
  const termsOfNotes = notes.map(({ text }) => [...new Set(wordsIn(text))].flatMap(indexTermsOf));
  const scores = notes.map(() => 0);
  for (const wanted of new Set(wordsIn(query).flatMap(queryTermsOf))) {
    const matches = (term: string): boolean => (wanted.length < MIN_PREFIX ? term === wanted : term.startsWith(wanted));
    const found = termsOfNotes.flatMap((terms, place) => (terms.some(matches) ? [place] : []));
    for (const place of found) scores[place] = (scores[place] ?? 0) + Math.log(1 + notes.length / found.length);
  }
  return notes
    .map((note, place) => ({ note, score: scores[place] ?? 0 }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ note }) => note);
}
