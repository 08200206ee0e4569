import { WardroomError } from "../../kernel/errors.ts";
import { heavyTask } from "../../kernel/gate/heavy.ts";
import type { Provenance } from "../../kernel/gate/provenance.ts";
import { PART_BYTES } from "../../kernel/rooms/attachment-parts.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { newId } from "../../kernel/store/ids.ts";
import { underRoomLock } from "../../kernel/store/locks.ts";
import { columns, listIn, query } from "../../kernel/store/query.ts";
import type { Store } from "../../kernel/store/store.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import type { Changes } from "./protocol.ts";
import type { WorkspaceFileRow, WorkspaceKey, WorkspacePartRow } from "./tables.ts";

/** How much one commit of a sweep deletes, unless one file is larger. */
const SWEEP = { rows: 200, bytes: 2 * 2 ** 20 };

const ofWorkspace = query((db, $: WorkspaceKey) =>
  db
    .selectFrom("workspace_files")
    .selectAll()
    .where((eb) => eb.and(columns($, "room", "agent", "conversation")))
    .orderBy("path"),
);
const partAt = query((db, $: Omit<WorkspacePartRow, "data">) =>
  db.selectFrom("workspace_parts").select("data").where("file", "=", $.file).where("start", "=", $.start),
);
const insertFile = query((db, $: WorkspaceFileRow) =>
  db.insertInto("workspace_files").values({
    ...columns($, "id", "room", "agent", "conversation", "path", "size"),
    ...columns($, "provenance", "event", "firstRead", "lastRead", "writtenAt"),
  }),
).with({ concurrent: underRoomLock });
/** Whoever writes a part has just inserted its file, and so holds the lock of its room. */
const insertPart = query((db, $: WorkspacePartRow) =>
  db.insertInto("workspace_parts").values(columns($, "file", "start", "data")),
).with({ concurrent: true });
const deletePaths = query((db, $: WorkspaceKey & { paths: string }, dialect) =>
  db
    .deleteFrom("workspace_files")
    .where((eb) => eb.and(columns($, "room", "agent", "conversation")))
    .where("path", "in", listIn($.paths, dialect)),
).with({ concurrent: underRoomLock });
const deleteIds = query((db, $: { ids: string }, dialect) =>
  db.deleteFrom("workspace_files").where("id", "in", listIn($.ids, dialect)),
);
const readAround = query((db, $: { from: number; to: number }) =>
  db
    .selectFrom("workspace_files")
    .select(["id", "room", "event", "provenance"])
    .where("firstRead", "<=", $.to)
    .where("lastRead", ">=", $.from),
);
/** The files whose agent was since told to forget, or has left the room. A guest's last until its parent job ends. */
const forgotten = query((db) =>
  db
    .selectFrom("workspace_files as file")
    .leftJoin("members", (join) => join.onRef("members.room", "=", "file.room").onRef("handle", "=", "file.agent"))
    .leftJoin("jobs", (join) => join.onRef("jobs.id", "=", "file.conversation").on("finishedAt", "is", null))
    .select(["file.id", "file.size"])
    .where((eb) => eb("forgot", ">=", eb.ref("file.event")).or(eb("forgot", "is", null).and("jobs.id", "is", null)))
    .limit(SWEEP.rows),
);

export function storedFiles(reader: Reader, key: WorkspaceKey): Promise<WorkspaceFileRow[]> {
  return reader.all(ofWorkspace, key);
}

export async function contentOf(reader: Reader, { id, size }: WorkspaceFileRow): Promise<Buffer> {
  const parts: Buffer[] = [];
  for (let start = 0; start < (size ?? 0); start += PART_BYTES) {
    const part = await reader.get(partAt, { file: id, start });
    if (!part) throw new WardroomError("NOT_FOUND", "It has just been deleted.");
    parts.push(part.data);
  }
  return Buffer.concat(parts);
}

/** Stores a command's changes, with the provenance of the job that was asked for by the message `event`. */
export async function storeChanges(
  tx: Tx,
  key: WorkspaceKey,
  { written, removed }: Changes,
  { event, provenance }: { event: number; provenance: Provenance },
): Promise<void> {
  const ids = (provenance.messages ?? []).map(Math.abs);
  const common = {
    ...key,
    provenance: JSON.stringify(provenance),
    event,
    firstRead: ids.reduce((a, b) => Math.min(a, b), event),
    lastRead: ids.reduce((a, b) => Math.max(a, b), event),
    writtenAt: tx.now,
  };
  tx.send(deletePaths, { ...key, paths: JSON.stringify([...removed, ...written.map(({ path }) => path)]) });
  for (const { path, data } of written) {
    const id = newId("file", tx.now);
    tx.send(insertFile, { ...common, id, path, size: data?.length ?? null });
    for (let start = 0; data && start < data.length; start += PART_BYTES)
      tx.send(insertPart, { file: id, start, data: Buffer.from(data.subarray(start, start + PART_BYTES)) });
  }
}

/** Deletes each file whose job had read one of these messages, or a summary that may hold one. */
export async function deleteFilesThatRead(tx: Tx, room: string, ids: number[]): Promise<void> {
  const gone = new Set(ids);
  const near = await tx.all(readAround, { from: Math.min(...ids), to: Math.max(...ids) });
  const stale = near.filter((file) => {
    // A summary is marked by the negative id of its first message.
    const summarises = (marker: number): boolean =>
      marker < 0 && file.room === room && ids.some((id) => id >= -marker && id <= file.event);
    return provenanceIn(file).messages?.some((id) => gone.has(id) || summarises(id));
  });
  if (stale.length > 0) await tx.run(deleteIds, { ids: JSON.stringify(stale.map(({ id }) => id)) });
}

/** Deletes the files of forgotten conversations, a few megabytes in each commit. No job can see them meanwhile. */
export async function deleteForgottenFiles(store: Store): Promise<void> {
  for (let files = await store.all(forgotten, {}); files.length > 0; files = await store.all(forgotten, {})) {
    let bytes = 0;
    const batch = files.filter(({ size }) => {
      const fits = bytes < SWEEP.bytes;
      bytes += size ?? 0;
      return fits;
    });
    const ids = JSON.stringify(batch.map(({ id }) => id));
    await heavyTask(SWEEP.bytes, () => store.write((tx) => tx.run(deleteIds, { ids })));
  }
}
