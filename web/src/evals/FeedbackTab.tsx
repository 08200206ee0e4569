import "./evals.css";
import { ThumbsDown, ThumbsUp } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Blank, Loaded, More, Section, Tag } from "../admin/parts/Layout.tsx";
import { usePages } from "../admin/parts/reads.ts";
import type { AgentTabProps } from "../agents/tab.ts";
import { Facts } from "../controls/Facts.tsx";
import { Choice } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { roomLabel } from "../rooms/naming.ts";
import type { Result } from "../server/calls.ts";
import { roomLink } from "../shell/route.ts";
import { transcriptLink } from "./address.ts";
import { Answer, Passage } from "./Entries.tsx";

type Feedback = Result<"agents_feedback">["feedback"][number];

const FILTERS = [
  ["", "All"],
  ["down", "Bad answers"],
  ["up", "Good answers"],
] as const;

export function FeedbackTab({ agent: { name } }: AgentTabProps): ReactNode {
  const [rating, setRating] = useState<Feedback["rating"]>();
  const pages = usePages(
    "agents_feedback",
    { agent: name, rating },
    ({ next }) => next !== undefined && { before: next },
  );
  const filter = (
    <Choice
      label="Show"
      options={FILTERS}
      onChange={({ target }) => setRating((target.value || undefined) as typeof rating)}
    />
  );
  return (
    <Section title="Feedback" hint="The thumbs that people give under its answers." actions={filter}>
      <Loaded from={pages}>
        {(all) => {
          const feedback = all.flatMap((page) => page.feedback);
          return (
            <>
              <Facts figures>{{ "Good answers": String(all[0]?.up), "Bad answers": String(all[0]?.down) }}</Facts>
              {feedback.length === 0 && <Blank icon={<ThumbsUp />} title="None yet" />}
              <ol className="entries">
                {feedback.map((item, place) => (
                  <Item key={place} {...item} />
                ))}
              </ol>
            </>
          );
        }}
      </Loaded>
      <More of={pages} />
    </Section>
  );
}

function Item({ rating, at, text }: Feedback): ReactNode {
  return (
    <li className="boxed stack tight">
      <div className="row">
        {rating === "up" ? <ThumbsUp /> : <ThumbsDown />}
        <Tag tone={rating === "up" ? "good" : "bad"}>{rating === "up" ? "good answer" : "bad answer"}</Tag>
        <span className="muted">
          {text && `${text.from}, `}
          <Time at={at} withDate />
          {!text && " · From a conversation that you may not read."}
        </span>
        <span className="row trailing">
          {text?.room && (
            <a className="link" href={roomLink(text.room, text.thread, text.message)}>
              See it in {roomLabel(text.room)}
            </a>
          )}
          {text?.transcript && (
            <a className="link" href={transcriptLink(text.transcript)}>
              Transcript
            </a>
          )}
        </span>
      </div>
      {text?.comment && (
        <p className="as-typed" dir="auto">
          {text.comment}
        </p>
      )}
      {text?.request && <Passage label="Request" text={text.request} />}
      {text?.reply && <Answer label="Answer" text={text.reply} />}
    </li>
  );
}
