import { recordVerdict } from "../../kernel/approvals/audit.ts";
import { isoTime } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { changePerson, DISABLED_BY_RESTORE, principalRow } from "../../kernel/identity/principals.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import { NEVER_KEEP_STEPS } from "../../kernel/jobs/steps.ts";
import { copyRemoved, withdrawCopy } from "../../kernel/rooms/copies.ts";
import { detailIn, eraseEvent, eventById, reviseEvent } from "../../kernel/rooms/events.ts";
import { changeRoom, markForgotten, removeMember, roomNamed } from "../../kernel/rooms/rooms.ts";
import { query } from "../../kernel/store/query.ts";
import {
  accessNarrowed,
  historyForgotten,
  memberRemoved,
  messageDeleted,
  messageEdited,
  ownerChanged,
  pauseChanged,
  retentionChanged,
  roomClosed,
} from "../../kernel/store/removals.ts";
import { emptyTable, type RestoreStep, repeatRemoval, runStatement } from "../../kernel/store/restore-steps.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { keysRotated, rotateKeys } from "./key-rotation.ts";

// What a restore does to the kernel's tables. Each feature lists its own steps under `afterRestore`.

const endAccess = [
  emptyTable("tokens"),
  // Sign-on, a kept passkey, a Matrix link, an app's pass and a trigger would each act for a person with no token.
  runStatement((db) =>
    db
      .updateTable("principals")
      .set({ disabled: DISABLED_BY_RESTORE })
      .where("kind", "=", "person")
      .where("disabled", "=", 0),
  ),
  runStatement((db, $) =>
    db
      .updateTable("grants")
      .set({ revokedAt: $.now, revoker: "operator" })
      .where("revokedAt", "is", null)
      .where("expiresAt", ">", $.now),
  ),
  runStatement((db, $) =>
    db
      .updateTable("permissions")
      .set({ endedAt: $.now, revokedBy: "operator" })
      .where("endedAt", "is", null)
      .where("expiresAt", ">", $.now),
  ),
];

const endPendingWork = [
  runStatement((db) =>
    db.updateTable("approvals").set({ state: "withdrawn" }).where("state", "in", ["pending", "approved"]),
  ),
  // Executors' state and remote agents' conversations are out of date.
  runStatement((db) => db.updateTable("jobs").set({ memo: null, due: null }).where("memo", "is not", null)),
  emptyTable("contexts"),
  // A retry after the backup may have gone on from these steps already.
  runStatement((db, $) => db.updateTable("jobs").set({ keptUntil: $.now }).where("keptUntil", "is not", null)),
  runStatement((db) => db.updateTable("outbox").set({ pending: 0 }).where("pending", "=", 1)),
];

const waitingApprovals = query((db) =>
  db.selectFrom("approvals").selectAll().where("state", "=", "pending").orderBy("id"),
);

/** It must run before `endPendingWork`, which withdraws these approvals. */
async function recordWithdrawals(tx: Tx, { audit }: Core): Promise<void> {
  for (const approval of await tx.all(waitingApprovals, {}))
    recordVerdict(tx, audit, { ...approval, state: "withdrawn" });
}

const openJobs = query((db) => db.selectFrom("jobs").selectAll().where("finishedAt", "is", null).orderBy("seq"));

const REASON = "Wardroom was restored from a backup in which this job was open, so it may have run since.";

/** The journal holds no content, so a restore can take an edited message's old text away but cannot put the new one in. */
const EDIT_LOST = "(This message was edited after the backup that was restored, and its new text is lost.)";

/** Even a queued job may have started after the backup. */
async function endOpenJobs(tx: Tx, { jobStore }: Jobs): Promise<void> {
  const open = (await tx.all(openJobs, {})).map((job) => ({ ...job, keptUntil: NEVER_KEEP_STEPS }));
  await jobStore.finishEach(tx, open, "ambiguous", REASON);
}

export function kernelSteps(core: Core, jobs: Jobs): RestoreStep[] {
  return [
    ...endAccess,
    { run: (tx) => recordWithdrawals(tx, core) },
    ...endPendingWork,
    { run: (tx) => endOpenJobs(tx, jobs) },
    repeatRemoval(accessNarrowed, async (tx, { handle, admin, groups, disabled }) => {
      const row = await principalRow(tx, handle);
      if (row?.kind !== "person") return;
      const restoredGroups: string[] = JSON.parse(row.groups);
      await changePerson(tx, handle, {
        admin: admin && row.admin === 1,
        groups: restoredGroups.filter((group) => groups.includes(group)),
        disabled: disabled || undefined,
      });
    }),
    repeatRemoval(memberRemoved, (tx, { room, handle }) => removeMember(tx, room, handle)),
    repeatRemoval(roomClosed, async (tx, { name }) => {
      const room = await roomNamed(tx, name);
      if (room) await changeRoom(tx, { ...room, joinable: 0, isDefault: 0 });
      await roomClosed.record(tx, { name });
    }),
    repeatRemoval(ownerChanged, async (tx, { name, owner }) => {
      const room = await roomNamed(tx, name);
      if (room) await changeRoom(tx, { ...room, owner });
      await ownerChanged.record(tx, { name, owner });
    }),
    repeatRemoval(historyForgotten, markForgotten),
    repeatRemoval(copyRemoved, withdrawCopy),
    repeatRemoval(messageDeleted, async (tx, { room, id, at }) => {
      const row = await eventById(tx, id);
      if (row?.room !== room || row.at !== at) return;
      await jobs.removeText(tx, { deleted: row, by: "operator" });
      await eraseEvent(tx, row);
    }),
    repeatRemoval(messageEdited, async (tx, { room, id, at }) => {
      const row = await eventById(tx, id);
      if (row?.room !== room || row.at !== at || detailIn(row).deleted) return;
      await reviseEvent(tx, row, EDIT_LOST, { ...detailIn(row), edited: isoTime(tx.now) });
      await messageEdited.record(tx, row);
    }),
    repeatRemoval(retentionChanged, async (tx, retention) => {
      const room = await roomNamed(tx, retention.name);
      if (!room) return;
      await changeRoom(tx, { ...room, ...retention });
      await retentionChanged.record(tx, retention);
    }),
    repeatRemoval(pauseChanged, (tx, { paused, ...key }) =>
      paused
        ? core.pauses.add(tx, { ...key, by: "operator", reason: "as it was before the restore", at: tx.now })
        : core.pauses.remove(tx, key),
    ),
    repeatRemoval(keysRotated, (tx, { overlapUntil }) => rotateKeys(core, tx, Math.max(overlapUntil - tx.now, 0))),
  ];
}
