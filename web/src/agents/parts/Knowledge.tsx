import { keepPreviousData } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Section } from "../../admin/parts/Layout.tsx";
import { Text, Tick } from "../../controls/Inputs.tsx";
import { Problem } from "../../controls/Problem.tsx";
import { useRead } from "../../server/cache.ts";
import { orNone, type PartProps, SEARCH, toggled } from "../definition.ts";
import { Chips } from "./Chips.tsx";
import { Segments } from "./Segments.tsx";

type Scope = "none" | "chosen" | "all";

const hints: Record<Scope, string> = {
  none: "It searches no documents.",
  chosen: "It searches only the documents that you choose here.",
  all: "It searches every document that its asker may read.",
};

export function Knowledge(props: PartProps & { files: File[]; setFiles(files: File[]): void }): ReactNode {
  const { values, set, options, files, setFiles } = props;
  const tool = options.tools.find(({ name }) => name === SEARCH);
  const rules = [...(values.allow ?? []), ...(values.ask ?? [])];
  const searches = rules.some(
    (rule) => rule === SEARCH || (rule.endsWith("*") && SEARCH.startsWith(rule.slice(0, -1))),
  );
  if (!tool && !searches) return null;
  const scope: Scope = !searches ? "none" : values.sources ? "chosen" : "all";

  function choose(next: Scope): void {
    const sources = next === "chosen" ? [] : undefined;
    if (next === "none") setFiles([]);
    set({ sources });
    if (searches && next !== "none") return;
    const isIn = (runs: boolean): boolean => next !== "none" && tool?.mayRun === runs;
    set({
      allow: orNone(toggled(values.allow, SEARCH, isIn(true))),
      ask: orNone(toggled(values.ask, SEARCH, isIn(false))),
    });
  }

  function add(picked: File[]): void {
    if (scope === "none") choose("chosen");
    setFiles([...files.filter(({ name }) => !picked.some((file) => file.name === name)), ...picked]);
  }

  const choices: [Scope, string][] = [
    ["none", "None"],
    ["chosen", "Chosen"],
    ["all", "All"],
  ];
  return (
    <Section
      title="Knowledge"
      hint={hints[scope]}
      actions={<Segments label="Documents that it searches" value={scope} choices={choices} choose={choose} />}
    >
      {options.mayUpload ? (
        <Text
          label="Upload files"
          type="file"
          multiple
          hint="PDF, Word, Excel, PowerPoint or text. Whoever may ask the agent may read them."
          onChange={({ target }) => {
            if (target.files?.length) add([...target.files]);
            target.value = "";
          }}
        />
      ) : (
        <p className="muted">To upload files here, ask the operator to list you under knowledge.uploaders.</p>
      )}
      <Chips
        items={files.map(({ name }) => name)}
        remove={(name) => setFiles(files.filter((it) => it.name !== name))}
      />
      {scope === "chosen" && <SourcePicker {...props} />}
    </Section>
  );
}

function SourcePicker({ values: { sources = [] }, set }: PartProps): ReactNode {
  const [containing, setContaining] = useState("");
  const { data, error } = useRead(
    "knowledge_browse",
    { containing },
    { placeholderData: keepPreviousData, staleTime: 0 },
  );
  // One that is unticked stays in the list, so that the focus is not lost and it can be ticked again.
  const [chosenAtFirst] = useState(sources);
  const chosen = [...chosenAtFirst, ...sources].filter((name) => name.toLowerCase().includes(containing.toLowerCase()));
  const found = (data?.sources ?? []).filter((name) => !name.includes("/(drafts)/"));
  const listed = [...new Set([...chosen.filter((name) => !found.includes(name)), ...found])];
  if (listed.length === 0 && !containing) return <Problem error={error} />;
  return (
    <>
      <Text
        label="Documents that are already here"
        type="search"
        placeholder="Find by name"
        value={containing}
        onChange={({ target }) => setContaining(target.value)}
      />
      <Problem error={error} />
      <div className="boxed stack tight picker">
        {listed.map((name) => (
          <Tick
            key={name}
            label={name}
            checked={sources.includes(name)}
            onChange={({ target }) => set({ sources: toggled(sources, name, target.checked) })}
          />
        ))}
        {listed.length === 0 && <p className="muted">No document's name holds that.</p>}
        {data?.more && <p className="muted">There are more. Type a part of a name to find them.</p>}
      </div>
    </>
  );
}
