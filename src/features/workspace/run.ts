import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { mediaTypeOfName } from "../../executors/files.ts";
import { MIB } from "../../executors/limits.ts";
import { sizes } from "../../kernel/config/limits.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Call } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { redact } from "../../kernel/gate/credentials.ts";
import { readsLikeInstruction } from "../../kernel/gate/instruction-detector.ts";
import { mergeProvenance, type Provenance, untrustedSources } from "../../kernel/gate/provenance.ts";
import { timeZoneOf } from "../../kernel/identity/time-zones.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import type { Attachment } from "../../kernel/rooms/attachments.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { requireFreeDisk } from "../../kernel/store/disk.ts";
import { numbersIn, query } from "../../kernel/store/query.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { type Conversation, conversationOf, type JobCaller } from "./conversation.ts";
import { rootOf } from "./layout.ts";
import { workspaceLimits } from "./limits.ts";
import {
  type Changes,
  isInside,
  KEPT_FOLDERS,
  OUT,
  type Output,
  shorten,
  withNotes,
  withoutChanges,
} from "./protocol.ts";
import { contentOf, storeChanges } from "./rows.ts";
import type { Shells } from "./shells.ts";
import type { WorkspaceFileRow } from "./tables.ts";
import { freeName, WatchedTree } from "./tree.ts";

const { keptBytes, keptFiles, pathCharacters, outputCharacters, replyFiles } = workspaceLimits;

type Sized = Pick<WorkspaceFileRow, "path" | "size">;

const countPresent = query((db, $: { ids: string }, dialect) =>
  db
    .selectFrom("events")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("id", "in", numbersIn($.ids, dialect))
    .where((eb) => eb("detail", "is", null).or("detail", "not like", '{"deleted":true%')),
);

/** Runs a command in its job's workspace, and has its changes stored together with its result. */
export async function runCommand(core: Core, shells: Shells, command: string, call: Call): Promise<Output> {
  const { signal = new AbortController().signal } = call;
  const caller = call.caller as JobCaller;
  const conversation = await conversationOf(core, caller);
  let tree: WatchedTree | undefined;
  const { output: raw, changes } = await shells.run({
    ...{ command, signal, asker: caller.job.asker.id, conversation: JSON.stringify(conversation.key) },
    timeZone: timeZoneOf(caller.job.asker, core.config.current),
    filesFor: (converted) => (tree = new WatchedTree(rootOf({ core, caller, conversation, converted, signal }))),
  });
  const { provenance: seen, problems } = tree as WatchedTree;

  // It is redacted before it is cut, so that no credential is split.
  const clean = (text: string): string => shorten(redact(text, core.config.current), outputCharacters);
  const output = withNotes(
    { stdout: clean(raw.stdout), stderr: clean(raw.stderr), exitCode: raw.exitCode },
    [...problems].slice(0, 5),
  );
  const sources = untrustedSources(seen);
  const isFlagged = sources.length > 0 && readsLikeInstruction(output.stdout + output.stderr);
  call.read(isFlagged ? mergeProvenance(seen, { voices: [], level: "public", flagged: sources }) : seen);
  if (await readsRemovedMessage(core.store, seen))
    throw new WardroomError("CONFLICT", "A file that the command read was deleted while it ran. Run it again.");
  if (changes.written.length + changes.removed.length === 0) return output;

  const { refusal, notes } = await reviewChanges(conversation, changes);
  if (refusal) return withoutChanges(output, refusal);
  const bytes = bytesIn(changes.written.map(sized));
  requireFreeDisk(core.data, bytes);
  const writer = { event: conversation.event, provenance: mergeProvenance(caller.job.provenance, seen) };
  call.commitWithResult(async (tx) => {
    if (!(await readsRemovedMessage(tx, seen))) await storeChanges(tx, conversation.key, changes, writer);
  }, bytes);
  return withNotes(output, notes);
}

/** A deletion finds a job by what it has read, but the job has that only once the command's result is stored. */
async function readsRemovedMessage(reader: Reader, { messages = [] }: Provenance): Promise<boolean> {
  const ids = messages.filter((id) => id > 0);
  return ids.length > 0 && Number((await reader.get(countPresent, { ids: JSON.stringify(ids) }))?.count) < ids.length;
}

function sized({ path, data }: Changes["written"][number]): Sized {
  return { path, size: data?.length ?? null };
}

function bytesIn(files: Sized[]): number {
  return files.reduce((sum, { size }) => sum + (size ?? 0), 0);
}

/** Returns why the changes cannot be kept, or else what the model should know about its reply's files. */
async function reviewChanges(
  conversation: Conversation,
  { written, removed }: Changes,
): Promise<{ refusal?: string; notes: string[] }> {
  const refuse = (refusal: string) => ({ refusal, notes: [] });
  const isValid = (path: string): boolean =>
    KEPT_FOLDERS.some((folder) => isInside(folder, path)) &&
    path === posix.resolve(path).toWellFormed() &&
    path.length <= pathCharacters &&
    !/\p{Cc}/u.test(path);
  if (!written.every(({ path }) => isValid(path)))
    return refuse(`A path that it wrote has control characters, or is over ${pathCharacters} characters long.`);

  const replaced = new Set([...removed, ...written.map(({ path }) => path)]);
  const left = (await conversation.files()).all.filter(({ path }) => !replaced.has(path));
  const after = [...left, ...written.map(sized)];
  if (bytesIn(after) > keptBytes || after.length > keptFiles)
    return refuse(`A workspace keeps up to ${keptBytes / MIB} MiB in ${keptFiles} files. Remove some first.`);

  const out = [...left.filter(({ event }) => event === conversation.event), ...written.map(sized)].filter(isForReply);
  const isOver =
    out.length > replyFiles ||
    bytesIn(out) > sizes.jobAttachmentBytes ||
    out.some(({ size }) => (size ?? 0) > sizes.attachmentBytes);
  const limits = `${replyFiles} files of ${sizes.attachmentBytes / MIB} MiB each, and ${sizes.jobAttachmentBytes / MIB} MiB in all`;
  const notes = isOver ? [`Not all of out/ will be attached. A reply takes ${limits}. Use gzip or tar.`] : [];
  if (written.map(sized).some(({ path, size }) => size === 0 && isInside(OUT, path)))
    notes.push("This left an empty file in out/, which will not be attached.");
  return { notes };
}

/** A folder has no size, and an empty file is what a failed command leaves behind its `>`. */
function isForReply({ path, size }: Sized): boolean {
  return !!size && isInside(OUT, path);
}

/** Returns the files that were left in `out/` for this job's request. An earlier request's are not attached again. */
export async function filesLeftForReply(core: Core, run: JobRun): Promise<Attachment[]> {
  const conversation = await conversationOf(core, run.caller);
  const left = (await conversation.files()).readable.filter((it) => it.event === conversation.event && isForReply(it));
  if (left.length > replyFiles) {
    const text = `Only ${replyFiles} of the ${left.length} files that ${run.job.agent} made are attached to its answer.`;
    await run.reportOutage("workspace:files", text);
  }
  const files = new Map<string, Attachment>();
  for (const file of left.slice(0, replyFiles)) {
    // An earlier attempt at the request may have written it, having read more than this one.
    run.collect(provenanceIn(file));
    const [name, data] = [freeName(files, posix.basename(file.path)), await contentOf(core.store, file)];
    const mediaType = mediaTypeOfName(name) ?? (isUtf8(data) ? "text/plain" : "application/octet-stream");
    files.set(name, { name, mediaType, data });
  }
  return [...files.values()];
}
