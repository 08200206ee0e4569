import { approvalById } from "../../kernel/approvals/rows.ts";
import { maySee } from "../../kernel/approvals/visibility.ts";
import { isoTime } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mergeProvenance, NO_PROVENANCE, type Provenance } from "../../kernel/gate/provenance.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { openParts } from "../../kernel/rooms/copies.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { redactAll } from "../tools/redaction.ts";
import { transcriptDetail, type Viewer } from "./access.ts";
import type { Part } from "./parts.ts";
import type { ModelEntry, ToolEntry } from "./results.ts";

/** A transcript, less what one viewer may not read. */
export interface OpenedTranscript {
  entries: (ModelEntry | ToolEntry)[];
  /** The provenance of all the text that is shown. */
  provenance: Provenance;
  /** The voices of each request and of each tool's result that is shown. */
  voices: Map<ModelEntry | ToolEntry, string[]>;
  hasApprovals: boolean;
}

/**
 * A model can repeat anything that it has read or written. So from the first thing that the viewer may not read, all
 * later text is withheld too. Names, times and tokens stay, as they are on the job's receipt.
 */
export async function openTranscript(
  reader: Reader,
  { keys, config }: Core,
  viewer: Viewer,
  copy: CopyRow,
): Promise<OpenedTranscript> {
  const { id, kind } = viewer.principal;
  const { sharedWith, sharesNotes } = transcriptDetail(copy);
  const isOwn = id === copy.person || kind === "operator";
  const seesApprovals = isOwn || sharedWith.includes(id);
  const seesNotes = isOwn || (seesApprovals && sharesNotes);
  // A call is stored before it is known whether it needs an approval.
  if (!seesApprovals && (await jobById(reader, copy.id))?.finishedAt === null)
    throw new WardroomError("CONFLICT", `This job has not ended. Until it does, only ${copy.person} can open it.`);

  const opened: OpenedTranscript = { entries: [], provenance: NO_PROVENANCE, voices: new Map(), hasApprovals: false };
  const { entries } = opened;
  let withheld: ModelEntry["withheld"];
  async function take(provenance: Provenance): Promise<void> {
    if (!withheld && !(await viewer.mayRead(provenance))) withheld = "readers";
    if (provenance.ownNotes && !seesNotes) withheld ??= "notes";
    if (!withheld) opened.provenance = mergeProvenance(opened.provenance, provenance);
  }

  for (const { content } of await openParts<Part>(reader, keys, copy.id)) {
    const part = redactAll(content, config.current, []);
    if (part.kind === "request") {
      const { model, at, isSummary, sent, provenance } = part;
      await take(provenance);
      const entry: ModelEntry = { kind: "model", model, at: isoTime(at), ...(isSummary && { summary: true }) };
      entries.push(Object.assign(entry, withheld ? { withheld } : { sent }));
      if (!withheld) opened.voices.set(entry, provenance.voices);
    } else if (part.kind === "answer") {
      const { kind: _, at, said, ...figures } = part;
      const answer = { ...figures, ...(withheld ? { withheld } : { said }) };
      const last = entries.at(-1);
      if (last?.kind === "model" && last.ms === undefined) Object.assign(last, answer);
      else entries.push({ kind: "model", at: isoTime(at), ...answer });
    } else if (part.kind === "tool") {
      const { at, input, result, provenance, voices, ...figures } = part;
      await take(provenance);
      const entry: ToolEntry = { ...figures, at: isoTime(at), ...(withheld ? { withheld } : { input, result }) };
      entries.push(entry);
      if (!withheld) opened.voices.set(entry, voices);
    } else {
      opened.hasApprovals = true;
      const approval = seesApprovals ? undefined : await approvalById(reader, part.id);
      if (seesApprovals || (approval && maySee(viewer.principal, approval))) continue;
      withheld ??= "approval";
      withholdLastTurn(opened);
    }
  }
  return opened;
}

/** Withholds the answer in which the model chose its latest calls, and those of the calls that have run. */
function withholdLastTurn({ entries, voices }: OpenedTranscript): void {
  const turn = entries.findLastIndex(({ kind }) => kind === "model");
  for (const entry of entries.slice(Math.max(turn, 0))) {
    entry.withheld ??= "approval";
    if (entry.kind === "model") entry.said = undefined;
    else {
      voices.delete(entry);
      Object.assign(entry, { input: undefined, result: undefined });
    }
  }
}
