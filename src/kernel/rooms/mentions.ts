const FENCED = /^[ \t]*(?<fence>`{3,}(?=[^`\r\n]*$)|~{3,})[\s\S]*?(?:^[ \t]*\k<fence>|$(?![\s\S]))/;
const QUOTED = /^ {0,3}>.*/;
const CODE = /(?<!`)(?<ticks>`{1,3})(?!`).*?(?<!`)\k<ticks>(?!`)/;
/** A name inside code or a quotation is not a mention. */
const SHOWN = new RegExp([FENCED, QUOTED, CODE].map(({ source }) => source).join("|"), "gm");

/** Matches `@name`, but not within an e-mail address, a path or a package name such as `@types/node`. */
const MENTION = /(?<![A-Za-z0-9@/])@([a-z][\w-]{0,63})(?![\w-]|\/\w)/gi;

/** A keyboard that is set for Japanese or Chinese types these in place of `@`, letters and digits. */
const FULL_WIDTH_MENTION = /＠[０-９Ａ-Ｚａ-ｚ＿－]*/g;

/** Returns the distinct names that a text mentions, in order and in lower case. */
export function mentionsIn(text: string, isKnown: (name: string) => boolean): string[] {
  if (!text.includes("@") && !text.includes("＠")) return [];
  const prose = text.replace(SHOWN, " ").replace(FULL_WIDTH_MENTION, (typed) => typed.normalize("NFKC"));
  const names = [...prose.matchAll(MENTION)].map(([, name = ""]) => name.toLowerCase());
  // A dash or the end of an emphasis can follow a name directly.
  return [...new Set(names.map((name) => (isKnown(name) ? name : name.replace(/--.*|[-_]+$/, ""))))];
}

export function isMentioned(handle: string, text: string): boolean {
  return mentionsIn(text, (name) => name === handle).includes(handle);
}
