import type { ReactNode } from "react";
import { memoryLimits } from "../../../src/features/memory/limits.ts";
import { Row, Tag } from "../admin/parts/Layout.tsx";
import { Action } from "../controls/Action.tsx";
import { Lines, Tick } from "../controls/Inputs.tsx";
import { Revealed } from "../controls/Revealed.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";

export type Note = Result<"memory_list">["notes"][number];

export const NOTE_READS = ["memory_list", "memory_search"] as const;

const UNTRUSTED = "untrusted:";

export function NoteField({ text }: { text?: string }): ReactNode {
  return (
    <Lines label="Note" name="text" required spellCheck maxLength={memoryLimits.noteCharacters} defaultValue={text} />
  );
}

export function NoteRow({ note }: { note: Note }): ReactNode {
  const { id, agent, person, text, at, voices, level, shareable, confirmedBy } = note;
  const isUntrusted = voices.some((voice) => voice.startsWith(UNTRUSTED));
  const sources = voices.map((voice) => voice.replace(UNTRUSTED, "")).join(", ");
  // A note may have been planted, so it is plain text with nothing hidden.
  const words = (
    <span className="note-text" dir="auto">
      <Revealed text={text} />
    </span>
  );
  return (
    <Row
      title={words}
      tags={
        <>
          {isUntrusted && <Tag tone="warn">not confirmed</Tag>}
          {shareable && <Tag tone="info">shareable</Tag>}
          {level !== "public" && <Tag>{level}</Tag>}
        </>
      }
      detail={
        <>
          Kept by {agent} · {confirmedBy ? `confirmed by ${confirmedBy}` : `from the words of ${sources}`} ·{" "}
          <Time at={at} withDate />
        </>
      }
    >
      {!confirmedBy && (
        <Action
          label="Confirm"
          title="Confirm this note?"
          run={() => change("memory_confirm", { id, text }, ...NOTE_READS)}
        >
          <p className="callout">{words}</p>
          <p>
            It will count as your own words, so {agent} can act on it without asking.
            {isUntrusted && " It was written after reading untrusted text, so check every word."}
          </p>
        </Action>
      )}
      <Action
        label="Edit"
        action="Save"
        title="Edit this note"
        run={(_, { changed }) => {
          const sharing = changed.shareable === undefined ? undefined : changed.shareable !== "";
          return change("memory_edit", { id, text: changed.text, shareable: sharing }, ...NOTE_READS);
        }}
      >
        <NoteField text={text} />
        {!confirmedBy && <p className="muted">If you change its text, all of it will count as your own words.</p>}
        {person && (
          <Tick
            name="shareable"
            label="Shareable"
            hint={`${agent} may use it in any room where you ask, so others may learn it.`}
            defaultChecked={shareable}
          />
        )}
      </Action>
      <Action label="Delete" title="Delete this note?" run={() => change("memory_forget", { id }, ...NOTE_READS)}>
        <p className="callout">{words}</p>
        <p>{agent} will no longer be shown it. Answers that it has already given stay as they are.</p>
      </Action>
    </Row>
  );
}
