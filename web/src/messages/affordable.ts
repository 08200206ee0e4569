const MOST = { characters: 50_000, lines: 1000, marks: 3000 };

/** Twenty levels of quotations or lists, or a table of forty columns. */
const EXTREME = /(?:^|[\r\n])(?:(?:[ \t]*(?:>|[-+*][ \t]|\d{1,9}[.)][ \t])){20}|(?:[^|\r\n]*\|){41})/;

/** The parser's time grows much faster than its input on some texts, and one message must not freeze a room. */
export function isAffordable(text: string): boolean {
  const count = (pattern: RegExp): number => text.match(pattern)?.length ?? 0;
  return (
    text.length <= MOST.characters &&
    count(/\r\n?|\n/g) <= MOST.lines &&
    count(/[*_~`<>[\]|]/g) <= MOST.marks &&
    !EXTREME.test(text)
  );
}
