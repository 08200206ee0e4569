import { CurrentApprovers } from "../approvals/approvers.ts";
import { updateCard } from "../approvals/card.ts";
import { approvalById, approversOf, pushAgain, saveApproval } from "../approvals/rows.ts";
import { SECOND, sleep } from "../clock.ts";
import type { Core } from "../gate/core.ts";
import type { Service } from "../service.ts";
import { query } from "../store/query.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { Tx } from "../store/transaction.ts";
import type { JobStore } from "./job-store.ts";
import { jobById } from "./rows.ts";
import { awaitedBy } from "./states.ts";

const PAGE = 100;

const pendingAfter = query((db, $: { after: string; now: number }) =>
  db
    .selectFrom("approvals")
    .selectAll()
    .where("state", "=", "pending")
    .where("expiresAt", ">", $.now)
    .where("id", ">", $.after)
    .orderBy("id")
    .limit(PAGE),
);

/**
 * Hands waiting calls to their new approvers when the configuration or a person changes, so that inboxes, notices and
 * push follow. A decision does not rely on it: `approvalFor` works out the approvers itself.
 */
export function createReassignment({ store, config, clock, log }: Core, jobStore: JobStore): Service {
  const closing = new AbortController();
  let running: Promise<void> | undefined;
  let due = false;

  async function reassign(tx: Tx, id: string, approvers: CurrentApprovers): Promise<void> {
    const stored = await approvalById(tx, id);
    const approval = stored && (await approvers.applyTo(stored));
    if (!stored || !approval || approval === stored) return;
    await saveApproval(tx, approval);
    if (approversOf(approval) === approversOf(stored)) return;
    await pushAgain(tx, id);
    const job = approval.job && (await jobById(tx, approval.job));
    if (!job) return;
    await updateCard(tx, job);
    const text = `${job.agent} is now waiting for ${approversOf(approval)} to approve ${approval.capability}.`;
    await jobStore.notify(tx, job, `approvers:${id}:${tx.now}`, text, { kind: "progress" });
    // It goes back to waiting, with a status that names them.
    if (awaitedBy(job) === "approval") await jobStore.wake(tx, job);
  }

  async function reassignAll(): Promise<void> {
    const approvers = new CurrentApprovers(store, config.current);
    for (let after: string | undefined = ""; after !== undefined && !closing.signal.aborted; ) {
      const page: ApprovalRow[] = await store.all(pendingAfter, { after, now: clock.now() });
      const changed: string[] = [];
      for (const approval of page) if ((await approvers.applyTo(approval)) !== approval) changed.push(approval.id);
      if (changed.length > 0) {
        await store.write(async (tx) => {
          const inUnit = new CurrentApprovers(tx, config.current);
          for (const id of changed) await reassign(tx, id, inUnit);
        });
      }
      after = page[PAGE - 1]?.id;
      await new Promise(setImmediate);
    }
  }

  /** Access changes with every new token, so after one round the next waits a second. */
  async function rounds(): Promise<void> {
    while (due && !closing.signal.aborted) {
      due = false;
      await reassignAll().catch((err) => {
        due = true;
        log.debug({ err }, "Waiting calls could not be handed to their new approvers yet.");
      });
      await sleep(clock, SECOND, closing.signal).catch(() => {});
    }
    running = undefined;
  }

  function wake(): void {
    due = !closing.signal.aborted;
    if (due) running ??= rounds();
  }

  return {
    capabilities: [],
    start() {
      config.onChange(reassignAll);
      store.watch("access", wake);
      wake();
    },
    async close() {
      closing.abort();
      await running;
    },
  };
}
