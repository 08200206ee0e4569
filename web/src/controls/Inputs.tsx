import { type ComponentProps, type ReactNode, useId, useState } from "react";

type Labelled = { label: string; hint?: string };

/** Keeps the value that a form opened with, even if a newer one is read meanwhile. */
function useAsOpened<Value>(value: Value): Value {
  return useState(value)[0];
}

/** What was on show when the form opened, such as a version, so that the server can refuse an act on anything newer. */
export function Seen({ name, value }: { name: string; value: string | number }): ReactNode {
  return <input type="hidden" name={name} value={useAsOpened(value)} />;
}

function Field({ label, hint, children }: Labelled & { children(ids: object): ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <small id={`${id}-hint`} className="muted">
          {hint}
        </small>
      )}
    </div>
  );
}

export function Text({
  label,
  hint,
  among,
  ...rest
}: Labelled & ComponentProps<"input"> & { among?: string[] }): ReactNode {
  const list = useId();
  const defaultValue = useAsOpened(rest.defaultValue);
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <>
          <input
            autoComplete="off"
            autoCapitalize="off"
            spellCheck={false}
            list={among && list}
            {...ids}
            {...rest}
            defaultValue={defaultValue}
          />
          {among && (
            <datalist id={list}>
              {among.map((value) => (
                <option key={value} value={value} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function Lines({ label, hint, ...rest }: Labelled & ComponentProps<"textarea">): ReactNode {
  const defaultValue = useAsOpened(rest.defaultValue);
  return (
    <Field label={label} hint={hint}>
      {(ids) => <textarea rows={5} spellCheck={false} {...ids} {...rest} defaultValue={defaultValue} />}
    </Field>
  );
}

/** An option is its value, or `[value, words]`. */
type Options = { options: readonly (string | readonly [string, string])[] };

export function Choice({ label, hint, options, ...rest }: Labelled & Options & ComponentProps<"select">): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <select {...ids} {...rest}>
          {options
            .map((it) => (typeof it === "string" ? [it, it] : it))
            .map(([value, words]) => (
              <option key={value} value={value}>
                {words}
              </option>
            ))}
        </select>
      )}
    </Field>
  );
}

export function Tick({ label, hint, ...rest }: Labelled & ComponentProps<"input">): ReactNode {
  return (
    <label className="ticked">
      <input type="checkbox" {...rest} />
      <span>
        {label} {hint && <small className="muted">{hint}</small>}
      </span>
    </label>
  );
}
