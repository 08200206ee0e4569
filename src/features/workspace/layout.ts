import { readFile } from "node:fs/promises";
import { posix } from "node:path";
import { outputOf } from "../../executors/model/results.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { isSpreadsheetName, type Sheet } from "../../kernel/documents/document.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { redact } from "../../kernel/gate/credentials.ts";
import { heavyTask } from "../../kernel/gate/heavy.ts";
import { NO_PROVENANCE } from "../../kernel/gate/provenance.ts";
import { readAttachment } from "../../kernel/rooms/attachment-reading.ts";
import { attachmentText } from "../../kernel/rooms/attachment-text.ts";
import { attachmentById } from "../../kernel/rooms/attachments.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { query } from "../../kernel/store/query.ts";
import { filesOfSkill, SKILLS_FOLDER, usableSkills } from "../skills/folder.ts";
import { keptText } from "../tools/result-pages.ts";
import { keptIdsIn } from "../tools/truncation.ts";
import type { Conversation, ConversationAttachment, JobCaller } from "./conversation.ts";
import { workspaceLimits } from "./limits.ts";
import { HOME, isInside, RESULTS } from "./protocol.ts";
import { contentOf } from "./rows.ts";
import type { WorkspaceFileRow } from "./tables.ts";
import { type Children, childrenFrom, type FolderNode, folderOf, freeName, once, type TreeNode } from "./tree.ts";

const DOCUMENT_NAME = /\.(pdf|doc[xm]?|ppt[xm]?|od[tp]|rtf|epub)$/i;

const toolSteps = query((db, $: { job: string }) =>
  db
    .selectFrom("steps")
    .select(["key", "name"])
    .where("job", "=", $.job)
    .where("kind", "=", "tool")
    .where("outcome", "=", "ok")
    .where("name", "not in", ["workspace_run", "skills_load", "tools_more"])
    .orderBy("n"),
);

export interface Layout {
  core: Core;
  caller: JobCaller;
  conversation: Conversation;
  /** The sheets that earlier commands converted, by the id of their attachment. */
  converted: Map<string, Sheet[]>;
  signal: AbortSignal;
}

/** Returns all that a command can see. Nothing is fetched until the command looks for it. */
export function rootOf(layout: Layout): FolderNode {
  const files = once(async () => (await layout.conversation.files()).readable);
  const folders: [string, FolderNode][] = [
    [HOME, folderOf(async () => home(layout, ...(await Promise.all([files(), layout.conversation.attachments()]))))],
    ["/tmp", folderOf(async () => storedIn(layout.core, "/tmp", await files()))],
    [RESULTS, folderOf(() => results(layout))],
    [SKILLS_FOLDER, folderOf(() => skills(layout))],
  ];
  return folderOf(() => new Map(folders.map(([path, folder]) => [posix.basename(path), folder])));
}

function storedIn({ store }: Core, folder: string, files: WorkspaceFileRow[]): Children {
  return childrenFrom(
    files
      .filter(({ path }) => isInside(folder, path))
      .map((file) => {
        const content = file.size === null ? {} : { size: file.size, read: () => contentOf(store, file) };
        return [posix.relative(folder, file.path), { provenance: provenanceIn(file), ...content }];
      }),
  );
}

/** Of an attachment and a command's file with one name, the newer has it. An older attachment gets a number. */
function home(layout: Layout, files: WorkspaceFileRow[], attachments: ConversationAttachment[]): Children {
  const stored = storedIn(layout.core, HOME, files);
  const writtenAt = new Map(files.flatMap((file) => (file.size === null ? [] : [[file.path, file.writtenAt]])));
  const children: Children = new Map([["out", stored.get("out") ?? folderOf(() => new Map())]]);
  function add(wanted: string, { sentAt }: ConversationAttachment, node: TreeNode): string {
    const isKept = (name: string): boolean =>
      stored.has(name) && (writtenAt.get(`${HOME}/${name}`) ?? Number.POSITIVE_INFINITY) >= sentAt;
    const name = freeName({ has: (it) => children.has(it) || isKept(it) }, wanted);
    children.set(name, node);
    return name;
  }

  const named = attachments.map((file) => {
    const node = { provenance: file.provenance, size: file.size, read: () => bytesOf(layout.core, file) };
    return { ...file, name: add(file.name, file, node) };
  });
  for (const file of named) for (const [name, node] of conversionsOf(layout, file)) add(name, file, node);
  return new Map([...stored, ...children]);
}

async function bytesOf({ store }: Core, { id, size }: ConversationAttachment): Promise<Buffer> {
  const file = await heavyTask(size, () => attachmentById(store, id));
  if (!file) throw new WardroomError("NOT_FOUND", "It has just been deleted.");
  return file.data;
}

/** A spreadsheet is also there as CSV, and a document as text. */
function conversionsOf({ core, converted, signal }: Layout, file: ConversationAttachment): [string, TreeNode][] {
  const { id, name, provenance } = file;
  if (DOCUMENT_NAME.test(name)) return [[`${name}.txt`, { provenance, read: () => textOf(core, id, signal) }]];
  if (!isSpreadsheetName(name)) return [];
  const sheets = once(async () => {
    const found = converted.get(id) ?? (await core.documents.readSheets(await bytesOf(core, file), signal));
    // A conversation seldom works on more at once, and each can take many megabytes.
    if (!converted.has(id) && converted.size >= 3) converted.clear();
    converted.set(id, found);
    return found;
  });
  const everySheet = async (): Promise<Children> => {
    const children: Children = new Map();
    for (const { name, csv } of await sheets())
      children.set(freeName(children, `${name}.csv`), { provenance, read: async () => Buffer.from(csv) });
    return children;
  };
  const stem = posix.parse(name).name;
  return [
    [`${stem}.csv`, { provenance, read: async () => Buffer.from((await sheets())[0]?.csv ?? "") }],
    [`${stem}.sheets`, folderOf(everySheet, provenance)],
  ];
}

async function textOf(core: Core, id: string, signal: AbortSignal): Promise<Buffer> {
  const reading = (await readAttachment(core, id, signal))?.reading;
  if (reading?.kind === "text") return Buffer.from(await attachmentText(core.store, id, 0, reading.characters));
  throw new WardroomError("INVALID_INPUT", reading?.kind === "unreadable" ? reading.problem : "It holds no text.");
}

/** The job's long results, in the order of their calls. The job already has their provenance. */
async function results({ core, caller }: Layout): Promise<Children> {
  const { job } = caller;
  const children: Children = new Map();
  for (const { key, name } of await core.store.all(toolSteps, { job: job.id })) {
    const stored = job.results?.get(key);
    const shown = stored ? outputOf({ result: stored.result }, "", core.config.current).text : "";
    const ids = keptIdsIn(shown);
    if (shown.length < workspaceLimits.resultCharacters && ids.length === 0) continue;
    const stem = `${children.size + 1}-${name}`;
    // A result whose structured form was also too long has two ids.
    for (const id of ids.length > 0 ? ids : [undefined]) {
      const read = async (): Promise<Buffer> => {
        const text = id ? await keptText(core, id, caller) : redact(shown, core.config.current);
        if (text === undefined) throw new WardroomError("NOT_FOUND", "It is no longer kept. Call the tool again.");
        return Buffer.from(text);
      };
      children.set(freeName(children, `${stem}.txt`), { provenance: NO_PROVENANCE, read });
    }
  }
  return children;
}

function skills({ core: { config, sandbox }, caller }: Layout): Children {
  const { skills } = usableSkills(config.current, agentNamed(config.current, caller.principal.id)?.skills);
  return new Map(
    skills.map((skill) => [
      skill.name,
      folderOf(async () =>
        childrenFrom(
          (await filesOfSkill(sandbox, skill)).map(({ path, real, size }) => [
            path,
            { provenance: NO_PROVENANCE, size, read: () => skillFile(real, size) },
          ]),
        ),
      ),
    ]),
  );
}

/** A shell script that was saved on Windows would not run with its line ends and its byte order mark. */
async function skillFile(path: string, size: number): Promise<Buffer> {
  if (size > workspaceLimits.changedBytes) throw new WardroomError("TOO_LARGE", "It is too large for the workspace.");
  const bytes = await readFile(path);
  const isScript = /\.(ba)?sh$/.test(path) || /^\uFEFF?#!/.test(bytes.toString("utf8", 0, 8));
  return isScript ? Buffer.from(new TextDecoder().decode(bytes).replaceAll("\r\n", "\n")) : bytes;
}
