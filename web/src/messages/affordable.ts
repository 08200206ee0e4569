const MOST_CHARACTERS = 50_000;
const MOST_MARKS = 3000;

/** Deep nesting, as a long run of quotation or list marks at the start of a line. */
const NESTED = /^(?:[ \t]*(?:>|[-+*] |\d{1,9}[.)] )){20}/m;

/** The parser's time grows faster than its input on some texts, and one message must not freeze a room. */
export function isAffordable(text: string): boolean {
  return text.length <= MOST_CHARACTERS && (text.match(/[*_~[\]|]/g)?.length ?? 0) <= MOST_MARKS && !NESTED.test(text);
}
