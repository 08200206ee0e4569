import { type ReactNode, useState } from "react";
import { Section } from "../../admin/parts/Layout.tsx";
import { listIn } from "../../controls/fields.ts";
import { Text } from "../../controls/Inputs.tsx";
import { useDirectory } from "../../server/directory.ts";
import { type PartProps, toggled } from "../definition.ts";
import { Chips } from "./Chips.tsx";
import { Segments } from "./Segments.tsx";

export function Access({ values: { askers, owners = [] }, set, options }: PartProps): ReactNode {
  const people = [...useDirectory().people.values()].flatMap(({ name, disabled }) => (disabled ? [] : name));
  const choice = (
    <Segments
      label="Who may ask it"
      value={askers ? "chosen" : "everyone"}
      choices={[
        ["everyone", "Everyone"],
        ["chosen", "Chosen people"],
      ]}
      choose={(next) => set({ askers: next === "chosen" ? [] : undefined })}
    />
  );
  return (
    <Section title="Who may ask it" hint="Its owners always may." actions={choice}>
      {askers && (
        <Parties
          label="Add a person or a group"
          hint="A handle, or group:NAME."
          among={[...options.groups.map((group) => `group:${group}`), ...people]}
          chosen={askers}
          change={(next) => set({ askers: next })}
        />
      )}
      <Parties
        label="Add an owner"
        hint="Owners see its instructions, and can change or delete it."
        among={people}
        chosen={owners}
        change={(next) => set({ owners: next })}
      />
    </Section>
  );
}

function Parties(props: {
  label: string;
  hint: string;
  among: string[];
  chosen: string[];
  change(next: string[]): void;
}): ReactNode {
  const { label, hint, among, chosen, change } = props;
  const [typed, setTyped] = useState("");
  function add(): void {
    const names = listIn(typed.toLowerCase()).map((name) => name.replace(/^@/, ""));
    const meant = names.map((name) =>
      !among.includes(name) && among.includes(`group:${name}`) ? `group:${name}` : name,
    );
    if (meant.length > 0) change([...new Set([...chosen, ...meant])]);
    setTyped("");
  }
  return (
    <div className="stack tight">
      <Text
        {...{ label, hint }}
        among={among.filter((name) => !chosen.includes(name))}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        onKeyDown={({ key }) => key === "Enter" && add()}
        onBlur={add}
      />
      <Chips items={chosen} remove={(name) => change(toggled(chosen, name, false))} />
    </div>
  );
}
