import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Row, Rows, Tag } from "../admin/parts/Layout.tsx";
import type { Result } from "../server/calls.ts";
import { describeBudget } from "./definition.ts";

type Effects = Result<"agents_preview">;

const tags = {
  never: <Tag tone="good">runs</Tag>,
  sometimes: <Tag tone="info">runs, and may ask</Tag>,
  always: <Tag tone="warn">asks</Tag>,
};

/** What an agent can do and when it asks, as the server works it out from the rules that it would get. */
export function Abilities({ effects: { abilities, budget } }: { effects: Effects }): ReactNode {
  return (
    <>
      <Rows empty={<p>It can only talk in the rooms that it is in.</p>}>
        {abilities.map(({ name, summary, asks, when }) => (
          <Row
            key={name}
            title={name}
            tags={tags[asks]}
            detail={
              <>
                <span className="excerpt">{summary}</span> {when}
              </>
            }
          />
        ))}
      </Rows>
      {budget && <p className="muted">It may spend {describeBudget(budget)}.</p>}
    </>
  );
}

export function Problems({ problems }: { problems: string[] }): ReactNode {
  if (problems.length === 0) return null;
  return (
    <div className="stack tight">
      {problems.map((problem) => (
        <p key={problem} className="callout warn">
          <CircleAlert /> {problem}
        </p>
      ))}
    </div>
  );
}
