import "./knowledge.css";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { Markdown } from "../messages/Markdown.tsx";
import { readable } from "../search/excerpt.ts";
import { useRead } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { PlainPassage } from "./PlainPassage.tsx";

type Reading = UseQueryResult<Result<"knowledge_passage">>;

/** It is asked for anew each time, because its readers may have changed. */
export function usePassage(id: string): [title: string, reading: Reading] {
  const reading = useRead("knowledge_passage", { id }, { staleTime: 0, gcTime: 0 });
  return [(!reading.error && reading.data?.source) || "Passage", reading];
}

/** A cited passage, between those before and after it. */
export function Passage({ reading: { data, error, refetch } }: { reading: Reading }): ReactNode {
  const passage = error ? undefined : data;
  // Only Markdown is shown as such: in any other source its marks are ordinary characters.
  const isMarkdown = /\.(md|markdown)$/i.test(passage?.source ?? "");
  const show = (text: string): ReactNode => (isMarkdown ? <Markdown text={text} /> : <PlainPassage text={text} />);
  const heading = passage?.heading && (isMarkdown ? readable(passage.heading, "") : passage.heading);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else to focus
    <div className="inbox" tabIndex={0}>
      <div className="stack passage">
        <Problem error={error} retry={refetch} />
        {passage && (
          <>
            <p className="muted">{[heading, passage.classification].filter(Boolean).join(" · ")}</p>
            {passage.before && <div className="muted">{show(passage.before)}</div>}
            <article className="cited" aria-label="Cited passage" ref={reveal}>
              {show(passage.text)}
            </article>
            {passage.after && <div className="muted">{show(passage.after)}</div>}
          </>
        )}
      </div>
    </div>
  );
}

function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}
