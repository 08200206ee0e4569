import type { Options } from "react-markdown";
import remarkGfm from "remark-gfm";
import { asTyped } from "./typed.ts";

const LONG_PARAGRAPH = 2000;

/** Leaves bare addresses to GFM's second pass, which differs only on one that holds Markdown's marks. */
function lateAutolinks(this: { data(): object }): void {
  const { micromarkExtensions } = this.data() as { micromarkExtensions: object[] };
  micromarkExtensions.push({ disable: { null: ["emailAutolink", "protocolAutolink", "wwwAutolink"] } });
}

/** After an open `[`, GFM's first pass walks back to it from every word, which takes seconds in a long paragraph. */
export function dialectFor(text: string, isTyped = false): Options["remarkPlugins"] {
  const slow = text.split(/\n[ \t\r]*\n/).some((it) => it.length > LONG_PARAGRAPH && it.includes("["));
  return [remarkGfm, ...(slow ? [lateAutolinks] : []), ...(isTyped ? [asTyped] : [])];
}
