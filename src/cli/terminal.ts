export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Prints to standard error, for a person to read while standard output goes to a program. */
export function tell(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

/** Removes control characters, so that other people's text cannot drive the terminal. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, " ");
}

/** Also removes line breaks and tabs, so that text cannot pass for a line or a column of its own. */
export function oneLine(text: string): string {
  return text.replace(/\p{Cc}/gu, " ");
}

export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map(oneLine));
  const widths = cells[0]?.map((_, at) => cells.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0)) ?? [];
  for (const row of cells) {
    const padded = row.map((cell, at) => cell.padEnd(widths[at] ?? 0));
    print(padded.join("  ").trimEnd());
  }
}

/** Returns undefined when there is no person at a terminal to ask. */
export async function askAtTerminal(question: string): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const { createInterface } = await import("node:readline/promises");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  return terminal
    .question(question)
    .then((answer) => answer.trim())
    .finally(() => terminal.close());
}

/** As `askAtTerminal`, but does not show the answer, so that it stays out of scrollback and shared screens. */
export async function askForSecret(question: string): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const { createInterface } = await import("node:readline/promises");
  // With no output, it reads keys and echoes none.
  const terminal = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(question);
  try {
    return (await terminal.question("")).trim();
  } finally {
    terminal.close();
    process.stderr.write("\n");
  }
}

export async function confirmed(question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await askAtTerminal(`${question} [y/N] `)) ?? "");
}
