import { memo, type ReactNode, useMemo } from "react";
import ReactMarkdown, { type Components, type ExtraProps } from "react-markdown";
import { Boundary } from "../controls/Boundary.tsx";
import { useDirectory } from "../server/directory.ts";
import { isAffordable } from "./affordable.ts";
import { CodeBlock } from "./CodeBlock.tsx";
import { dialectFor } from "./dialect.ts";
import { Link } from "./Link.tsx";
import { markMentions } from "./mentions.ts";

/** One line that Markdown would leave as it is, as most are. It needs no parser. */
const BARE = /^(?!.*www\.)\p{L}[\p{L}\p{N} ,.;?!'"()%-]*$/iu;

const textIn = (node: ExtraProps["node"]): string =>
  node?.children.map((child) => (child.type === "element" ? textIn(child) : child.value)).join("") ?? "";

// With no plugin for raw HTML, react-markdown shows it as text.
const components: Components = {
  a({ href = "", node, children }) {
    // A footnote's anchors would change the app's own address.
    if (node && "dataFootnoteBackref" in node.properties) return null;
    if (node && "dataFootnoteRef" in node.properties) return children;
    return (
      <Link href={href} words={textIn(node)}>
        {children}
      </Link>
    );
  },
  pre({ node }) {
    const [code] = node?.children.filter((child) => child.type === "element") ?? [];
    return (
      <CodeBlock code={textIn(code)} language={/language-([\w+#-]+)/.exec(`${code?.properties.className}`)?.[1]} />
    );
  },
  // The numbers stand in the list's padding, which must fit the longest.
  ol({ node, start = 1, children }) {
    const items = node?.children.filter((child) => child.type === "element") ?? [];
    const highest = Math.max(...items.map(({ properties }, index) => Number(properties.value ?? start + index)));
    return (
      <ol start={start} style={{ paddingInlineStart: `${String(highest).length + 2}ch` }}>
        {children}
      </ol>
    );
  },
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls when the table is wide
    <div className="wide" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  // Loading an image would tell its host what the address holds, and who has read it.
  img: ({ alt, src }) => `![${alt}](${src})`,
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label={checked ? "Done" : "To do"} />,
};

const FOOTNOTES = { footnoteLabelProperties: { className: ["unseen"] } };

/** `Link` judges addresses. */
const asWritten = (url: string): string => url;

/** `isTyped` is for what a person wrote, in which only deliberate marks are formatting. */
export const Markdown = memo(({ text, isTyped }: { text: string; isTyped?: boolean }): ReactNode => {
  const { me, agents, rooms } = useDirectory();
  const known = useMemo(
    () => (name: string) => agents.some((it) => it.name === name) || rooms.some((it) => it.members.includes(name)),
    [agents, rooms],
  );
  const plain = <p className="plain">{text}</p>;
  return (
    <div className={isTyped ? "markdown typed" : "markdown"}>
      {isAffordable(text) && !BARE.test(text) ? (
        <Boundary fallback={plain}>
          <ReactMarkdown
            remarkRehypeOptions={FOOTNOTES}
            remarkPlugins={dialectFor(text, isTyped)}
            rehypePlugins={[[markMentions, { known, me: me.name }]]}
            components={components}
            urlTransform={asWritten}
          >
            {text}
          </ReactMarkdown>
        </Boundary>
      ) : (
        plain
      )}
    </div>
  );
});
