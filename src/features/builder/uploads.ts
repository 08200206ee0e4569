import { isDeepStrictEqual } from "node:util";
import type { Tx } from "../../kernel/store/transaction.ts";
import { labelReader } from "../knowledge/labels.ts";
import { classifySource, sourcesUnder } from "../knowledge/sources.ts";
import { readersOfUploads } from "./readers.ts";
import { type AgentVersion, publishersOf } from "./rows.ts";

/**
 * Gives the files that were uploaded for an agent to its new askers, and takes them from the old. It leaves a file whose
 * readers someone has chosen otherwise. Anyone can be named an owner, so only the folders of its publishers count.
 */
export async function updateReadersOfUploads(tx: Tx, before: AgentVersion, after: AgentVersion): Promise<void> {
  const { name } = after;
  if (isDeepStrictEqual(readersOfUploads(before.definition), readersOfUploads(after.definition))) return;
  const labels = await labelReader(tx)();
  for (const uploader of await publishersOf(tx, name)) {
    for (const source of await sourcesUnder(tx, `uploads/${uploader}/${name}/`)) {
      const terms = labels.find(({ id }) => id === source.label)?.terms;
      if (!source.folder && terms && isDeepStrictEqual(terms.readers, readersOfUploads(before.definition, uploader)))
        await classifySource(tx, source, { ...terms, readers: readersOfUploads(after.definition, uploader) });
    }
  }
}
