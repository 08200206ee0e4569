import { type ReactNode, useState } from "react";

/** What draws nothing, passes for a space or reorders its neighbours. A space and a line feed show as themselves. */
const HIDDEN = /((?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,1000})/u;
const LONG = { lines: 12, characters: 600 };

/** Every character of a call's input. A string is shown between quotation marks, so that its ends can be seen. */
export function ExactInput({ input }: { input: unknown }): ReactNode {
  const [asJson, setAsJson] = useState(false);
  // Short fields first, so that a long text does not push its destination out of sight.
  const isBulky = (value: unknown): number => Number(/\\n|.{80}/.test(JSON.stringify(value)));
  const fields = Object.entries(input ?? {}).sort(([, a], [, b]) => isBulky(a) - isBulky(b));
  if (fields.length === 0) return <p className="muted">No input.</p>;
  return (
    <div className="input">
      {asJson ? (
        <Value text={JSON.stringify(input, null, 2)} />
      ) : (
        <dl>
          {fields.map(([name, value]) => (
            <div key={name}>
              <dt>{revealed(name)}</dt>
              <dd>
                {typeof value === "string" ? (
                  <Value text={value} quoted />
                ) : (
                  <Value text={JSON.stringify(value, null, 2)} />
                )}
              </dd>
            </div>
          ))}
        </dl>
      )}
      <button type="button" className="link quiet" aria-pressed={asJson} onClick={() => setAsJson(!asJson)}>
        JSON
      </button>
    </div>
  );
}

function Value({ text, quoted }: { text: string; quoted?: boolean }): ReactNode {
  const lines = text.split("\n").length;
  const long = lines > LONG.lines || text.length > LONG.characters;
  return (
    <div>
      <pre className={`${quoted ? "quoted" : ""} ${long ? "long" : ""}`} tabIndex={long ? 0 : undefined}>
        {revealed(text.replace(/\n$/, ""))}
        {text.endsWith("\n") && (
          <span className="muted" title="It ends with a line break">
            ↵
          </span>
        )}
      </pre>
      {long && (
        <p className="more">
          {lines.toLocaleString()} {lines === 1 ? "line" : "lines"}, {text.length.toLocaleString()} characters. Scroll
          to read it all.
        </p>
      )}
    </div>
  );
}

function revealed(text: string): ReactNode[] {
  const codeOf = (character: string): string =>
    `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(HIDDEN).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} title="Hidden characters">
        {[...part].map(codeOf).join(" ")}
      </mark>
    ),
  );
}
