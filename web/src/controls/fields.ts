export type Fields = Record<string, string | undefined>;

/** A form's values, without those that were left empty. */
export function fieldsOf(form: HTMLFormElement): Fields {
  const filled = [...new FormData(form)].filter(([, value]) => typeof value === "string" && value.trim());
  return Object.fromEntries(filled.map(([name, value]) => [name, String(value).trim()]));
}

export function listIn(text = ""): string[] {
  return [...new Set(text.split(/[\s,]+/).filter(Boolean))];
}

/** Throws for a number that would be rounded, such as a long id. */
export function jsonIn(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`That is not valid JSON. ${(error as Error).message}`);
  }
  const numbers = text.replace(/"(?:[^"\\]|\\.)*"/g, "").match(/\d[\d.]*(?:e[+-]?\d+)?/gi) ?? [];
  const rounded = numbers.find((typed) => significantDigits(typed) !== significantDigits(String(Number(typed))));
  if (rounded) throw new Error(`The number ${rounded} cannot be stored exactly. Put it in quotes to keep it as text.`);
  return value;
}

function significantDigits(number: string): string {
  return number.replace(/e.*|\./gi, "").replace(/^0+|0+$/g, "");
}
