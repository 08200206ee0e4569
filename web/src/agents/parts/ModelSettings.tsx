import type { ReactNode } from "react";
import { Section } from "../../admin/parts/Layout.tsx";
import { Choice, Text } from "../../controls/Inputs.tsx";
import type { Definition, PartProps } from "../definition.ts";

const KEPT: [string, string][] = [
  ["", "No"],
  ["1d", "For a day"],
  ["7d", "For a week"],
  ["30d", "For 30 days"],
];
const EFFORTS: NonNullable<Definition["reasoning"]>[] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

function numberIn({ value }: HTMLInputElement): number | undefined {
  return value === "" ? undefined : Number(value);
}

export function ModelSettings({ values, set, options }: PartProps): ReactNode {
  const {
    model = "",
    keepTranscripts = "",
    reasoning = "",
    temperature = "",
    maxOutputTokens = "",
    budget = {},
  } = values;
  const models: [string, string][] = options.models.map((name) => [name, name]);
  if (!options.models.includes(model))
    models.unshift([model, model ? `${model} (not available)` : "None is available"]);

  function setBudget(change: Definition["budget"]): void {
    const amounts = Object.entries({ ...budget, ...change }).filter(([, amount]) => amount !== undefined);
    set({ budget: amounts.length > 0 ? Object.fromEntries(amounts) : undefined });
  }

  return (
    <Section title="Model and records">
      <div className="thirds">
        <Choice label="Model" options={models} value={model} onChange={({ target }) => set({ model: target.value })} />
        <Choice
          label="Keep transcripts"
          hint="They show what the model saw, so that you can find why it answered badly."
          options={
            KEPT.some(([it]) => it === keepTranscripts) ? KEPT : [...KEPT, [keepTranscripts, `For ${keepTranscripts}`]]
          }
          value={keepTranscripts}
          onChange={({ target }) => set({ keepTranscripts: target.value || undefined })}
        />
      </div>
      <details>
        <summary>Budget and model settings</summary>
        <div className="thirds">
          <Text
            label="Dollars a day"
            type="number"
            min={0}
            step="any"
            value={budget.usdPerDay ?? ""}
            onChange={({ target }) => setBudget({ usdPerDay: numberIn(target) })}
          />
          <Text
            label="Dollars a month"
            type="number"
            min={0}
            step="any"
            value={budget.usdPerMonth ?? ""}
            onChange={({ target }) => setBudget({ usdPerMonth: numberIn(target) })}
          />
          <Choice
            label="Reasoning"
            options={[["", "The model's own"], ...EFFORTS]}
            value={reasoning}
            onChange={({ target }) => set({ reasoning: EFFORTS.find((it) => it === target.value) })}
          />
          <Text
            label="Temperature"
            type="number"
            min={0}
            max={2}
            step="any"
            value={temperature}
            onChange={({ target }) => set({ temperature: numberIn(target) })}
          />
          <Text
            label="Longest answer, in tokens"
            type="number"
            min={16}
            value={maxOutputTokens}
            onChange={({ target }) => set({ maxOutputTokens: numberIn(target) })}
          />
        </div>
      </details>
    </Section>
  );
}
