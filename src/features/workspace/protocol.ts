// What the server and a shell's process say to each other. The shell starts each command with no files, and asks for
// every name and every byte. So the server knows what a command has seen, and need not take the shell's word for it.

export const HOME = "/workspace";
export const OUT = `${HOME}/out`;
export const RESULTS = "/results";

/** The folders whose files last for the conversation. */
export const KEPT_FOLDERS = [HOME, "/tmp"];

export function isInside(folder: string, path: string): boolean {
  return path.startsWith(`${folder}/`);
}

export interface Command {
  command: string;
  timeZone: string;
  megabytes: number;
}

export interface Entry {
  name: string;
  isFolder: boolean;
  /** It is unknown for a file that is made when it is first read. */
  size?: number | undefined;
}

/** The files as the server has them. Each path is absolute and normalised. */
export interface ServerFiles {
  find(path: string): Promise<Entry | undefined>;
  list(path: string): Promise<Entry[]>;
  read(path: string): Promise<Uint8Array>;
}

export interface Output {
  stdout: string;
  stderr: string;
  exitCode: number;
}

/** What a command left different in the kept folders. A folder has no data. */
export interface Changes {
  written: { path: string; data?: Uint8Array | undefined }[];
  removed: string[];
}

export type ToShell = { run: Command } | { answerTo: number; value?: unknown; problem?: string };

export type FromShell =
  | { question: number; method: keyof ServerFiles; path: string }
  /** `spent` says that the process holds so much memory that it should be replaced. */
  | { output: Output; changes: Changes; spent?: boolean }
  | { outOfMemory: true };

export const NO_CHANGES: Changes = { written: [], removed: [] };

/** Keeps the start and the end of a long output. */
export function shorten(text: string, characters: number): string {
  if (text.length <= characters) return text;
  const note = "[Wardroom: The middle of this output is left out. Write it to a file, and look at parts of that.]";
  return `${text.slice(0, characters * 0.75)}\n${note}\n${text.slice(-characters * 0.25)}`.toWellFormed();
}

/** Adds the server's sentences to a command's errors. */
export function withNotes(output: Output, notes: string[]): Output {
  const lines = [output.stderr.trimEnd(), ...notes.map((note) => `[Wardroom: ${note}]`)];
  return notes.length > 0 ? { ...output, stderr: `${lines.filter(Boolean).join("\n")}\n` } : output;
}

/** The output of a command whose changes are dropped. */
export function withoutChanges(output: Output, cause: string): Output {
  const failed = { ...output, exitCode: output.exitCode || 1 };
  return withNotes(failed, [`${cause} None of its changes to files were kept.`]);
}
