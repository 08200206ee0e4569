import { existsSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { type Document, parseDocument } from "yaml";
import { readText } from "../../kernel/config/files.ts";
import { envFileBeside } from "../../kernel/config/variables.ts";
import { replaceFile } from "../../kernel/store/folder.ts";

/** Replaces the file atomically, because a running server may read it at any moment. A symbolic link is kept. */
export function writeSecret(file: string, text: string): void {
  replaceFile(existsSync(file) ? realpathSync(file) : file, text, 0o600);
}

/** Sets variables in the .env beside the configuration. A name without a value is removed, and other lines are kept. */
export function saveVariables(configFile: string, values: Record<string, string | undefined>): void {
  const file = envFileBeside(configFile);
  const nameIn = (line: string): string => /^\s*(?:export\s+)?(\w+)\s*=/.exec(line)?.[1] ?? "";
  const before = readText(file).trimEnd();
  const kept = before ? before.split("\n").filter((line) => !Object.hasOwn(values, nameIn(line))) : [];
  const added = Object.entries(values).flatMap(([name, value]) => (value ? [`${name}='${value}'`] : []));
  writeSecret(file, `${[...kept, ...added].join("\n")}\n`);
}

export function readYamlDocument(file: string): Document {
  return parseDocument(readText(file));
}

/**
 * Edits the configuration and keeps its comments. The file is written in place, so it keeps its owner and can be a
 * mount.
 */
export function editConfig(file: string, edit: (document: Document) => void): void {
  const document = readYamlDocument(file);
  edit(document);
  writeFileSync(file, document.toString({ lineWidth: 0, flowCollectionPadding: false }));
}

export function readableByOthers(file: string): boolean {
  return ((statSync(file, { throwIfNoEntry: false })?.mode ?? 0) & 0o007) !== 0;
}
