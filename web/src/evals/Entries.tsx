import { EyeOff, Sparkles, Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { counted, Tag } from "../admin/parts/Layout.tsx";
import { cost, duration } from "../jobs/amounts.ts";
import { Markdown } from "../messages/Markdown.tsx";
import type { Result } from "../server/calls.ts";

type Entry = Result<"jobs_transcript">["entries"][number];
type ModelEntry = Extract<Entry, { kind: "model" }>;
type ToolEntry = Extract<Entry, { kind: "tool" }>;

/** A longer text is cut until someone asks for it, since a transcript can hold megabytes. */
const SHOWN_CHARACTERS = 1500;
const ROLES = { system: "Instructions", user: "Message", assistant: "The model's own words", tool: "Tool result" };

export function Entries({ entries, asker }: { entries: Entry[]; asker: string }): ReactNode {
  const reasons = {
    readers: "Withheld: by now the job had read something that you may not.",
    notes: `Withheld: by now the job had read ${asker}'s own notes. ${asker} can share them.`,
    approval: `Withheld: this may repeat the input of an approval. ${asker} can share it.`,
  };
  return (
    <ol className="entries">
      {entries.map((entry, place) => (
        <li key={place} className="boxed stack tight">
          {entry.kind === "model" ? <ModelCall entry={entry} /> : <ToolCall entry={entry} />}
          {entry.withheld && (
            <p className="callout">
              <EyeOff /> {reasons[entry.withheld]}
            </p>
          )}
        </li>
      ))}
    </ol>
  );
}

function Heading(props: { icon: ReactNode; title: string; figures: unknown[]; children?: ReactNode }): ReactNode {
  return (
    <div className="row">
      {props.icon}
      <h3>{props.title}</h3>
      {props.children}
      <span className="muted trailing">{props.figures.filter(Boolean).join(" · ")}</span>
    </div>
  );
}

function ModelCall({ entry }: { entry: ModelEntry }): ReactNode {
  const { model, summary, ms, tokens, costUsd, error, sent, said } = entry;
  const [isOpen, setOpen] = useState(false);
  const figures = [
    tokens && `${tokens.input.toLocaleString()} in, ${tokens.output.toLocaleString()} out`,
    costUsd !== undefined && cost(costUsd),
    ms !== undefined && duration(ms),
  ];
  return (
    <>
      <Heading icon={<Sparkles />} title={`Model ${model}`} figures={figures}>
        {summary && <Tag>summary</Tag>}
        {ms === undefined && <Tag tone="warn">no answer</Tag>}
        {said?.finish === "length" && <Tag tone="warn">cut off</Tag>}
      </Heading>
      {sent && (
        <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
          <summary>
            {sent.kept > 0
              ? `What it was sent: ${counted(sent.messages.length, "new message")}`
              : `What it was sent: its instructions and ${counted(sent.messages.length - 1, "message")}`}
          </summary>
          {isOpen && <Sent sent={sent} />}
        </details>
      )}
      {said?.text && <Passage label="It said" text={said.text} />}
      {!!said?.calls.length && <Passage label="It called" text={callsAsText(said.calls)} isCode />}
      {error && <p className="callout bad">{error}</p>}
    </>
  );
}

function Sent({ sent: { kept, messages, tools } }: { sent: NonNullable<ModelEntry["sent"]> }): ReactNode {
  return (
    <div className="stack tight">
      {kept > 0 && <p className="muted">The first {counted(kept, "message")} were those of the turn before.</p>}
      {messages.map(({ role, text, calls = [] }, place) => (
        <Passage key={place} label={ROLES[role]} text={[text, callsAsText(calls)].filter(Boolean).join("\n")} />
      ))}
      {tools && <Passage label="Tools that it was offered" text={tools.join(", ") || "None"} isCode />}
    </div>
  );
}

function ToolCall({ entry: { name, ms, outcome, input, result } }: { entry: ToolEntry }): ReactNode {
  return (
    <>
      <Heading icon={<Wrench />} title={name} figures={[duration(ms)]}>
        {outcome !== "ok" && <Tag tone="bad">{outcome}</Tag>}
      </Heading>
      {input !== undefined && <Passage label="Input" text={JSON.stringify(input, null, 2)} isCode />}
      {result !== undefined && <Passage label="Result" text={indented(result)} isCode />}
    </>
  );
}

export function callsAsText(calls: { name: string; input?: unknown }[]): string {
  return calls.map(({ name, input }) => `${name} ${JSON.stringify(input)}`).join("\n");
}

function indented(text: string): string {
  try {
    const value = JSON.parse(text);
    // Parsing would round a number that is too long, and so show what the model was never sent.
    return JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

/** An agent's answer, as its asker would see it. */
export function Answer({ label, text }: { label: string; text: string }): ReactNode {
  return (
    <div>
      <p className="muted">{label}</p>
      <div className="shown-answer">
        <Markdown text={text} />
      </div>
    </div>
  );
}

/** Someone else's text, exactly as it is. */
export function Passage({ label, text, isCode }: { label: string; text: string; isCode?: boolean }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const isLong = text.length > SHOWN_CHARACTERS;
  return (
    <div>
      <p className="muted">{label}</p>
      <pre className={isCode ? undefined : "sentences"} dir="auto">
        {isLong && !isWhole ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text}
      </pre>
      {isLong && (
        <button type="button" className="link" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show less" : `Show all ${text.length.toLocaleString()} characters`}
        </button>
      )}
    </div>
  );
}
