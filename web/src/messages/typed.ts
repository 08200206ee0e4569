import type { Nodes, Parents, PhrasingContent, Root, RootContent } from "mdast";

// People type paths, sums and numbers far more often than they mean Markdown's finer points. So in their messages, a
// mark is formatting only where it is plainly meant as such, and everything else is shown as it was typed.

/** These would hide or change characters, and nobody in a chat types them on purpose. */
const DISABLED = [
  "characterEscape",
  "characterReference",
  "codeIndented",
  "definition",
  "gfmFootnoteDefinition",
  "hardBreakEscape",
  "htmlFlow",
  "setextUnderline",
];

const WITHIN_WORD_BEFORE = /[A-Za-z0-9/\\.)\]]/;
const WITHIN_WORD_AFTER = /[A-Za-z0-9]/;

/** A remark plugin. */
export function asTyped(this: { data(): object }): (tree: Root, file: { toString(): string }) => void {
  const data = this.data() as { micromarkExtensions?: object[] };
  data.micromarkExtensions = [...(data.micromarkExtensions ?? []), { disable: { null: DISABLED } }];
  return (tree, file) => restoreWithin(tree, String(file));
}

function restoreWithin(parent: Parents, source: string): void {
  const isAlone = parent.children.length === 1;
  parent.children = parent.children.flatMap((node): RootContent[] => {
    if ("children" in node) restoreWithin(node, source);
    if (node.type === "paragraph" && parent.type === "root") restoreSpacing(node.children, node, source);
    return restored(node, source, isAlone) ?? [node];
  }) as typeof parent.children;
}

const spanOf = ({ position }: Nodes): [number, number] => [position?.start.offset ?? 0, position?.end.offset ?? 0];
const text = (value: string): PhrasingContent => ({ type: "text", value });
const paragraph = (...children: PhrasingContent[]): RootContent => ({ type: "paragraph", children });

/** Returns what to show in place of a node that was not meant as formatting. */
function restored(node: RootContent, source: string, isAlone: boolean): RootContent[] | undefined {
  const [start, end] = spanOf(node);
  const typed = source.slice(start, end);
  switch (node.type) {
    // 2*3*4, src/*.ts,lib/*.js and __init__
    case "emphasis":
    case "strong":
    case "delete": {
      const mark = typed.slice(0, node.type === "emphasis" || /^~[^~]/.test(typed) ? 1 : 2);
      const isWithinWord =
        WITHIN_WORD_BEFORE.test(source[start - 1] ?? "") || WITHIN_WORD_AFTER.test(source[end] ?? "");
      return isWithinWord || mark === "__" || mark === "~" ? [text(mark), ...node.children, text(mark)] : undefined;
    }
    // handlers[name](event) and [the plan](plan.md)
    case "link":
      return typed.startsWith("[") && !/^(https?:|mailto:|\/)/i.test(node.url) ? [text(typed)] : undefined;
    // # of users
    case "heading":
      return isAlone || !/^#+ +[^\p{Ll}\d\s]/u.test(typed) ? [paragraph(text(typed))] : undefined;
    case "thematicBreak":
      return isAlone ? [paragraph(text(typed))] : undefined;
    // >5 and >_<
    case "blockquote":
      return /^>([^\S\n]+\S|\p{L}|@)/u.test(typed) ? undefined : [paragraph(text(typed))];
    // Code that begins on the line of its opening fence, where Markdown expects a language.
    case "code": {
      const isLanguage = !node.meta && /^[\w+#.-]*$/.test(node.lang ?? "") && /\n\s*(```+|~~~+)\s*$/.test(typed);
      if (isLanguage) return undefined;
      const value = typed.replace(/^(```+|~~~+)\s*|\s*(```+|~~~+)\s*$/g, "");
      return [value ? { type: "code", value } : paragraph(text(typed))];
    }
    // 1500. That is the price
    case "list": {
      const [item, second] = node.children;
      if (!item || second || typeof item.checked === "boolean") return undefined;
      const [first, ...rest] = item.children;
      const marker = text(/^\S+[ \t]*/.exec(typed)?.[0] ?? "");
      return first?.type === "paragraph"
        ? [paragraph(marker, ...first.children), ...rest]
        : [paragraph(marker), ...item.children];
    }
    // Markdown would count on from the first number.
    case "listItem":
      if (/^\d/.test(typed)) node.data = { hProperties: { value: `${Number.parseInt(typed, 10)}` } };
      return undefined;
    default:
      return undefined;
  }
}

/** Puts back the indentation that the parser strips from a paragraph's lines. */
function restoreSpacing(children: PhrasingContent[], paragraph: Nodes, source: string): void {
  for (const child of children) {
    const value = child.type === "text" ? source.slice(...spanOf(child)) : "";
    if (/\n[ \t]/.test(value)) child.data = { hName: "span", hChildren: [{ type: "text", value }] };
  }
  const [start] = spanOf(paragraph);
  const indentation = source.slice(source.lastIndexOf("\n", start) + 1, start);
  if (/^[ \t]+$/.test(indentation)) children.unshift(text(indentation));
}
