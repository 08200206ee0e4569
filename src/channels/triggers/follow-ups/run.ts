import type { Briefer } from "../../../executors/model/briefings.ts";
import { SECOND } from "../../../kernel/clock.ts";
import { agentNamed, type Config } from "../../../kernel/config/schema.ts";
import { asWardroomError, WardroomError } from "../../../kernel/errors.ts";
import { detailIn, provenanceIn } from "../../../kernel/rooms/events.ts";
import { mentionsIn } from "../../../kernel/rooms/mentions.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { isPassing, postTriggerMessage, type TriggerParts } from "../post.ts";
import type { FollowUpRow } from "../tables.ts";
import { announceFailure, threadOf } from "./notices.ts";
import { abandonedFollowUps, claimRun, dueFollowUps, endFollowUp, nextDueAfter } from "./rows.ts";

const RETRY_MS = 5 * SECOND;

const SCHEDULED =
  "The request was scheduled earlier, and its time has come. Do it now. If it is only a reminder, give that reminder " +
  "to the asker, and write @ before their name.";

/** Tells a model that its request comes from an agent's follow-up, which may be worded as a reminder. */
export const briefOnFollowUp: Briefer = (_, { run }) =>
  detailIn(run.message).scheduledBy ? { instructions: SCHEDULED } : undefined;

/**
 * Posts the follow-ups that are due, and returns when the next one is. Every server does this, and the commit that posts
 * a message claims its run, so it is posted once.
 */
export async function runFollowUps(parts: TriggerParts): Promise<number | undefined> {
  const { store, clock } = parts.core;
  const abandoned = await abandonedFollowUps(store);
  if (abandoned.length > 0) {
    await store.write(async (tx) => {
      for (const row of abandoned) await endFollowUp(tx, row);
    });
    return clock.now();
  }
  const now = clock.now();
  let deferred = 0;
  for (let rows = await dueFollowUps(store, now); rows.length > 0; rows = await dueFollowUps(store, now, deferred)) {
    const settled = await Promise.all(rows.map((row) => runOne(parts, row)));
    deferred += settled.filter((isSettled) => !isSettled).length;
  }
  const next = (await nextDueAfter(store, now)) ?? Number.POSITIVE_INFINITY;
  return deferred > 0 ? Math.min(next, now + RETRY_MS) : next;
}

/** Posts the message, or says why it cannot be posted. Returns false if it should be tried again. */
async function runOne(parts: TriggerParts, row: FollowUpRow): Promise<boolean> {
  const { store, config, pauses, log } = parts.core;
  // What an agent wrote waits while that agent is paused, since it could set other agents to work.
  if (row.agent !== null && (await pauses.covering(store, { agent: row.agent, room: row.room }))) return false;
  const claim = async (tx: Tx): Promise<void> => {
    if (!(await claimRun(tx, row, { ranAt: tx.now, problem: null })))
      throw new WardroomError("CONFLICT", "Another server ran this follow-up, or it was cancelled.");
  };
  const message = {
    thread: await threadOf(store, row),
    provenance: provenanceIn(row),
    ...byAgent(row, config.current),
  };
  try {
    await postTriggerMessage(parts, { name: row.id, trigger: row, claim, message });
    return true;
  } catch (thrown) {
    const error = asWardroomError(thrown);
    if (isPassing(error)) return false;
    await store.write(async (tx) => {
      if (!(await claimRun(tx, row, { problem: error.message }))) return;
      if (error.message !== row.problem) await announceFailure(tx, row, error.message);
      tx.afterCommit(() => log.warn({ err: error.cause }, `The follow-up ${row.id} did not run. ${error.message}`));
    });
    return true;
  }
}

/** Nobody is notified of their own message, so a reminder that mentions no agent asks the one that scheduled it. */
function byAgent({ agent, text }: FollowUpRow, config: Config): { scheduledBy?: string; targets?: string[] } {
  if (agent === null) return {};
  const isAgent = (name: string): boolean => agentNamed(config, name) !== undefined;
  return { scheduledBy: agent, ...(!mentionsIn(text, isAgent).some(isAgent) && { targets: [agent] }) };
}
