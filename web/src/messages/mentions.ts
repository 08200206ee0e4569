interface Node {
  type: string;
  tagName?: string;
  value?: string;
  properties?: object;
  children?: Node[];
}

const MENTION = /((?<![A-Za-z0-9@/])[@＠][a-z][\w-]{0,63}(?![\w-]|\/\w))/i;

/** As on the server, code and quotations show a name without calling it. */
const SHOWN = ["code", "blockquote", "a"];

/** A rehype plugin that highlights the mentions of those who exist. */
export function markMentions({ known, me }: { known(name: string): boolean; me: string }): (tree: Node) => void {
  function marked(value: string, index: number): Node {
    const text = { type: "text", value };
    const name = value.slice(1).toLowerCase();
    if (index % 2 === 0 || !known(name)) return text;
    const className = name === me ? ["mention", "me"] : ["mention"];
    return { type: "element", tagName: "span", properties: { className }, children: [text] };
  }

  return function visit(node) {
    if (!node.children || SHOWN.includes(node.tagName ?? "")) return;
    for (const child of node.children) visit(child);
    node.children = node.children.flatMap((child) =>
      child.type === "text" && child.value && /[@＠]/.test(child.value)
        ? child.value.split(MENTION).map(marked)
        : child,
    );
  };
}
