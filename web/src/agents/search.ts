/** Returns whether each typed word is in one of the texts, whatever its case. */
export function matchesWords(typed: string, texts: string[]): boolean {
  const all = texts.join(" ").toLowerCase();
  return typed
    .toLowerCase()
    .split(/[\s@]+/)
    .every((word) => all.includes(word));
}
