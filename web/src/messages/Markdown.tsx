import { memo, type ReactNode, useMemo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Boundary } from "../controls/Boundary.tsx";
import { useDirectory } from "../server/directory.ts";
import { isAffordable } from "./affordable.ts";
import { markMentions } from "./mentions.ts";

/** Web and mail addresses, and paths on this server. */
const FOLLOWABLE = /^(https?:\/\/|mailto:|\/(?![/\\]))/i;

// With no plugin for raw HTML, react-markdown shows it as text.
const components: Components = {
  a: ({ href = "", children }) =>
    FOLLOWABLE.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <>
        [{children}]({href})
      </>
    ),
  // Loading an image would tell its host what the address holds, and who has read it.
  img: ({ alt, src }) => `![${alt}](${src})`,
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label={checked ? "Done" : "To do"} />,
};

const asWritten = (url: string): string => url;

export const Markdown = memo(({ text }: { text: string }): ReactNode => {
  const { me, agents, rooms } = useDirectory();
  const known = useMemo(
    () => (name: string) => agents.some((it) => it.name === name) || rooms.some((it) => it.members.includes(name)),
    [agents, rooms],
  );
  const plain = <p className="plain">{text}</p>;
  return (
    <div className="markdown">
      {isAffordable(text) ? (
        <Boundary fallback={plain}>
          <ReactMarkdown
            remarkPlugins={[remarkGfm]}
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
