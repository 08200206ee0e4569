import { type ReactNode, useState } from "react";
import { counted, Row, Rows, Section, Tag } from "../../admin/parts/Layout.tsx";
import { type Options, orNone, type PartProps, SEARCH, toggled } from "../definition.ts";
import { matchesWords } from "../search.ts";
import { Segments } from "./Segments.tsx";

const MOST_SHOWN = 60;

type Mode = "off" | "runs" | "asks";
type Tool = Pick<Options["tools"][number], "name" | "summary" | "mayRun"> & Partial<Options["tools"][number]>;

export function Tools({ values: { allow = [], ask = [] }, set, options }: PartProps): ReactNode {
  const [typed, setTyped] = useState("");
  // Those that it had at first come first. The order then stays, so that no row moves under the pointer.
  const [hadAtFirst] = useState([...allow, ...ask]);
  const unlisted = [...new Set(hadAtFirst)]
    .filter((name) => !options.tools.some((tool) => tool.name === name))
    .map((name) => ({
      name,
      mayRun: true,
      summary: name.endsWith("*") ? "Every tool whose name starts like this." : "You can no longer give this tool.",
    }));
  const rank = ({ name, server }: Tool): number => (hadAtFirst.includes(name) ? 0 : server ? 1 : 2);
  const all: Tool[] = [...unlisted, ...options.tools].filter(({ name }) => name !== SEARCH);
  if (all.length === 0) return null;
  const found = all
    .filter(({ name, summary }) => matchesWords(typed, [name, summary]))
    .sort((a, b) => rank(a) - rank(b));

  function row({ name, summary, effect, mayRun }: Tool): ReactNode {
    const mode: Mode = ask.includes(name) ? "asks" : allow.includes(name) ? "runs" : "off";
    const choices: [Mode, string][] = [
      ["off", "Off"],
      ["runs", "Runs"],
      ["asks", "Asks"],
    ];
    const choose = (next: Mode): void =>
      set({ allow: orNone(toggled(allow, name, next === "runs")), ask: orNone(toggled(ask, name, next === "asks")) });
    return (
      <Row
        key={name}
        title={name}
        tags={effect === "write" && <Tag>makes changes</Tag>}
        detail={<span className="excerpt">{summary}</span>}
      >
        <Segments
          label={name}
          value={mode}
          choices={choices.filter(([it]) => it !== "runs" || mayRun || mode === it)}
          choose={choose}
        />
      </Row>
    );
  }

  const find = (
    <input
      type="search"
      className="find"
      aria-label="Find a tool"
      placeholder="Find a tool"
      value={typed}
      onChange={({ target }) => setTyped(target.value)}
    />
  );
  return (
    <Section title="Tools" hint="A tool that asks waits for a person to approve each call." actions={find}>
      <div className="picker">
        <Rows empty={<p className="muted">No tool matches.</p>}>{found.slice(0, MOST_SHOWN).map(row)}</Rows>
      </div>
      {found.length > MOST_SHOWN && (
        <p className="muted">Search to find {counted(found.length - MOST_SHOWN, "more tool")}.</p>
      )}
    </Section>
  );
}
