import { type ReactNode, useId } from "react";

interface Props<Value extends string> {
  label: string;
  value: Value;
  choices: [value: Value, words: string][];
  choose(value: Value): void;
}

/** A few radio buttons, drawn as one control. */
export function Segments<Value extends string>({ label, value, choices, choose }: Props<Value>): ReactNode {
  const name = useId();
  return (
    <div className="segments" role="radiogroup" aria-label={label}>
      {choices.map(([choice, words]) => (
        <label key={choice}>
          <input type="radio" name={name} checked={choice === value} onChange={() => choose(choice)} />
          {words}
        </label>
      ))}
    </div>
  );
}
