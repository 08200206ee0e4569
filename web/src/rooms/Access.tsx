import type { ReactNode } from "react";

const choices = [
  { open: false, label: "Closed", hint: "Only its members know of it. Any member can add someone." },
  { open: true, label: "Open", hint: "Anyone can find it, join it and read its history." },
];

/** The choice between a closed room and an open one. */
export function Access(props: { open: boolean; choose(open: boolean): void }): ReactNode {
  return (
    <fieldset className="field access">
      <legend>Who can join</legend>
      {choices.map(({ open, label, hint }) => (
        <label key={label} className="option">
          <input type="radio" name="access" checked={open === props.open} onChange={() => props.choose(open)} />
          {label} <span className="muted">{hint}</span>
        </label>
      ))}
    </fieldset>
  );
}
