import { type ReactNode, useState } from "react";
import { formatUsd } from "../../../src/kernel/wording.ts";
import { type Fields, listIn } from "../controls/fields.ts";
import { Lines, Text, Tick } from "../controls/Inputs.tsx";
import type { Input, Result } from "../server/calls.ts";

export type SavedCase = Result<"agents_cases">["cases"][number];
type Checks = SavedCase["checks"];
type Recorded = NonNullable<SavedCase["results"]>;

function linesIn(text = ""): string[] {
  return text.split("\n").flatMap((line) => line.trim() || []);
}

/** Throws if the form holds no check. */
export function checksIn(fields: Fields): NonNullable<Input<"agents_save_case">["checks"]> {
  const { contains, omits, calls, neverCalls, asksNoApproval, costsUnderUsd, verdict } = fields;
  if (![contains, omits, calls, neverCalls, asksNoApproval, costsUnderUsd, verdict].some(Boolean))
    throw new Error("Fill in at least one check, such as a text that the answer must contain.");
  return {
    ...{ contains: linesIn(contains), omits: linesIn(omits), calls: listIn(calls), neverCalls: listIn(neverCalls) },
    ...{ asksNoApproval: !!asksNoApproval, costsUnderUsd: costsUnderUsd ? Number(costsUnderUsd) : undefined, verdict },
  };
}

export function describeChecks(checks: Checks): string {
  const { contains = [], omits = [], calls = [], neverCalls = [], asksNoApproval, costsUnderUsd, verdict } = checks;
  return [
    ...contains.map((text) => `contains "${text}"`),
    ...omits.map((text) => `does not contain "${text}"`),
    ...calls.map((tool) => `calls ${tool}`),
    ...neverCalls.map((tool) => `never calls ${tool}`),
    asksNoApproval && "asks for no approval",
    costsUnderUsd && `costs under ${formatUsd(costsUnderUsd)}`,
    verdict && `a model agrees: ${verdict}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function CheckFields({ checks = {}, tools }: { checks?: Checks; tools: string[] }): ReactNode {
  const { contains, omits, calls, neverCalls, asksNoApproval, costsUnderUsd, verdict } = checks;
  const among = [...new Set(tools)];
  const hasOthers = !!(calls?.length || neverCalls?.length || asksNoApproval || costsUnderUsd);
  return (
    <>
      <Lines
        label="The answer must contain"
        name="contains"
        rows={2}
        hint="One text on each line. Letter case does not matter."
        defaultValue={contains?.join("\n")}
      />
      <Lines label="The answer must not contain" name="omits" rows={2} defaultValue={omits?.join("\n")} />
      <Text
        label="A model must agree that"
        name="verdict"
        hint="Such as: The answer is polite, and names its source."
        defaultValue={verdict}
      />
      <details open={hasOthers}>
        <summary>Checks of tools, approvals and cost</summary>
        <div className="stack">
          <Text
            label="It must call"
            name="calls"
            hint="Tools' names, with commas."
            among={among}
            defaultValue={calls?.join(", ")}
          />
          <Text label="It must never call" name="neverCalls" among={among} defaultValue={neverCalls?.join(", ")} />
          <Text
            label="It must cost under, in dollars"
            name="costsUnderUsd"
            type="number"
            min="0.000001"
            step="any"
            defaultValue={costsUnderUsd}
          />
          <Tick label="It must ask for no approval" name="asksNoApproval" defaultChecked={asksNoApproval} />
        </div>
      </details>
    </>
  );
}

/** Keeps what the form does not show of each result, such as the input that it answers. */
export function resultsIn(fields: Fields, before: Recorded = []): Recorded {
  const places = Object.keys(fields).flatMap((name) => /^tool(\d+)$/.exec(name)?.[1] ?? []);
  return places.map((place) => ({
    ...before[Number(place)],
    tool: fields[`tool${place}`] ?? "",
    result: fields[`result${place}`] ?? "",
  }));
}

export function ResultFields({ results = [] }: { results?: Recorded }): ReactNode {
  const [count, setCount] = useState(results.length);
  return (
    <>
      {[...Array(count).keys()].map((place) => (
        <fieldset key={place} className="field">
          <legend className="unseen">Tool result {place + 1}</legend>
          <Text
            label="When it calls the tool"
            name={`tool${place}`}
            placeholder="knowledge_search"
            hint="Empty it to remove this result."
            autoFocus={place >= results.length}
            defaultValue={results[place]?.tool}
          />
          <Lines label="It gets this result" name={`result${place}`} rows={3} defaultValue={results[place]?.result} />
        </fieldset>
      ))}
      <div>
        <button type="button" className="button small" onClick={() => setCount(count + 1)}>
          Add a tool's result
        </button>
        <small className="muted">
          A test calls no tool, and searches no documents. It uses the results that you give.
        </small>
      </div>
    </>
  );
}
