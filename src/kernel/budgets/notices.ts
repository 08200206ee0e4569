import type { Config } from "../config/schema.ts";
import type { Core } from "../gate/core.ts";
import { ceilingAdmits } from "../gate/provenance.ts";
import { findPrincipal } from "../identity/principals.ts";
import { roomAudience } from "../rooms/audience.ts";
import { postNotice } from "../rooms/events.ts";
import { roomNamed } from "../rooms/rooms.ts";
import { columns, query } from "../store/query.ts";
import type { BudgetNoticeRow, SpendingRow } from "../store/schema/usage.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { type BudgetLimit, type BudgetUse, firstDay, isNearlyUsed, limitsOf, spendingSince, useOf } from "./budgets.ts";
import { calendarOf } from "./calendar.ts";
import type { ChargedScope } from "./entries.ts";
import {
  describeAmount,
  describeNearlyUsed,
  describeScope,
  describeTooLarge,
  describeUsedUp,
  type Viewpoint,
  viewpointOf,
} from "./messages.ts";

const USUAL_DAYS = 7;
const MAX_REMEMBERED = 10_000;

const insert = query((db, $: BudgetNoticeRow) =>
  db
    .insertInto("budget_notices")
    .values(columns($, "key", "at", "scope", "text"))
    .onConflict((conflict) => conflict.doNothing()),
);

/** A budget has passed 80%, is used up, or has refused a request that was too large for the rest. */
type Milestone = "80" | "100" | "refused";

/** Returns the key that makes a notice happen once for each period and size of a budget. */
export function noticeKey({ scope, unit, period, amount }: BudgetLimit, milestone: Milestone, today: number): string {
  return [scope, unit, period, firstDay(period, today), amount, milestone].join(" ");
}

/**
 * Returns whether a room may be told the figures of a budget. They are the organisation's own business, and a person's
 * are for a room in which nobody else reads them.
 */
export async function mayShowFigures(reader: Reader, name: string, scope: string, config: Config): Promise<boolean> {
  const room = await roomNamed(reader, name);
  if (!room || !ceilingAdmits(room.ceiling, "internal")) return false;
  if (!scope.startsWith("person:")) return true;
  const { viewers } = await roomAudience(reader, room, config);
  // Later members of an open room read its notices too.
  return !room.open && !room.joinable && viewers.every(({ id, kind }) => kind === "agent" || scope === `person:${id}`);
}

function mayBeUnusual(scope: string): boolean {
  return !/^(group|room):/.test(scope);
}

/** Returns a scope's totals for this month and the last week. Budgets and notices share this read. */
export function recentSpending(reader: Reader, scope: string, today: number): Promise<SpendingRow[]> {
  return spendingSince(reader, scope, Math.min(firstDay("month", today), today - USUAL_DAYS));
}

/** Tells people of budgets that run low, and of unusual spending. The store makes each notice happen once. */
export class BudgetNotices {
  /** The keys of notices that are known to be stored, which saves a query. */
  readonly #sent = new Set<string>();

  constructor(private readonly core: Core) {}

  /** Returns whether `review` reads this scope's totals. */
  isWatched(scope: string): boolean {
    return mayBeUnusual(scope) || limitsOf(scope, this.core.config.current).length > 0;
  }

  async review(tx: Tx, charged: ChargedScope[]): Promise<void> {
    const config = this.core.config.current;
    const { times, fromTokens } = config.budgets.unusualRate;
    const today = calendarOf(config).dayOf(tx.now);
    for (const { scope, added, room } of charged) {
      if (!this.isWatched(scope)) continue;
      const limits = limitsOf(scope, config);
      const rows = [...(await recentSpending(tx, scope, today)), ...added];
      for (const limit of limits) {
        const use = useOf(limit, rows, today);
        const gone = use.spent + use.aside;
        if (gone === 0 || !isNearlyUsed(limit, use)) continue;
        if (gone >= limit.amount)
          await this.#sendMilestone(tx, limit, "100", room, (view) => describeUsedUp(limit, use, view));
        else await this.#sendMilestone(tx, limit, "80", room, (view) => describeNearlyUsed(limit, use, view));
      }
      const week = rows.filter((row) => row.day < today && row.day >= today - USUAL_DAYS);
      const usual = Math.round(week.reduce((sum, row) => sum + row.tokens, 0) / USUAL_DAYS);
      const tokens = rows.reduce((sum, row) => sum + (row.day === today ? row.tokens : 0), 0);
      const unusual = `${scope} unusual ${today}`;
      if (mayBeUnusual(scope) && tokens > Math.max(fromTokens, usual * times) && !this.#sent.has(unusual)) {
        const text = `Spending is unusually high for ${describeScope(scope)}: ${describeAmount("tokens", tokens)} today, against ${describeAmount("tokens", usual)} a day in the week before.`;
        await this.#send(tx, unusual, scope, text, "");
      }
    }
  }

  /**
   * A budget seldom reaches 100%, because it cannot be overspent. It counts as used up once it refuses a call near its
   * end. The job's room gets no notice, because the job's outcome says the same there.
   */
  refused(limit: BudgetLimit, use: BudgetUse, needed: number): void {
    this.core.store.later((tx) =>
      isNearlyUsed(limit, use)
        ? this.#sendMilestone(tx, limit, "100", "", (view) => describeUsedUp(limit, use, view))
        : this.#sendMilestone(tx, limit, "refused", "", (view) => describeTooLarge(limit, use, needed, view)),
    );
  }

  async #sendMilestone(
    tx: Tx,
    limit: BudgetLimit,
    milestone: Milestone,
    room: string,
    describe: (view: Viewpoint) => string,
  ): Promise<void> {
    const config = this.core.config.current;
    const key = noticeKey(limit, milestone, calendarOf(config).dayOf(tx.now));
    if (this.#sent.has(key)) return;
    const { scope } = limit;
    const person = scope.startsWith("person:")
      ? await findPrincipal(tx, config, scope.slice("person:".length))
      : undefined;
    await this.#send(tx, key, scope, describe(viewpointOf(person, config, tx.now)), room);
  }

  async #send(tx: Tx, key: string, scope: string, text: string, room: string): Promise<void> {
    const { config, log } = this.core;
    const fresh = (await tx.run(insert, { key, at: tx.now, scope, text })) > 0;
    tx.afterCommit(() => {
      if (this.#sent.size >= MAX_REMEMBERED) this.#sent.clear();
      this.#sent.add(key);
      if (fresh) log.warn({ scope }, text);
    });
    if (!fresh) return;
    const { noticeRoom } = config.current.budgets;
    if (noticeRoom && (await roomNamed(tx, noticeRoom))) await postNotice(tx, { room: noticeRoom, text });
    if (room && room !== noticeRoom && (await mayShowFigures(tx, room, scope, config.current)))
      await postNotice(tx, { room, text });
  }
}
