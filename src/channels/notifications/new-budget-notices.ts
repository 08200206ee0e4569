import { MINUTE } from "../../kernel/clock.ts";
import { principalRows } from "../../kernel/identity/principals.ts";
import { columns, query } from "../../kernel/store/query.ts";
import { defineSweep } from "../../kernel/store/sweep.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { pushLimits } from "./limits.ts";
import { type Found, type NewNotification, recipientsOf, type Search } from "./recipients.ts";
import type { PushedBudgetNoticeRow } from "./tables.ts";

const PAGE = 200;
const FRESH_MS = pushLimits.freshMinutes * MINUTE;

const unpushed = query((db, $: { since: number }) =>
  db
    .selectFrom("budget_notices")
    .select(["key", "scope", "at"])
    .where("at", ">", $.since)
    .where("key", "not in", db.selectFrom("push_budget_notices").select("key"))
    .limit(PAGE),
);
const markPushed = query((db, $: PushedBudgetNoticeRow) =>
  db.insertInto("push_budget_notices").values(columns($, "key", "expiresAt")),
);
export const sweepPushedBudgetNotices = defineSweep({ table: "push_budget_notices", key: "key" }, (eb, now) =>
  eb("expiresAt", "<=", now),
);

/** A person hears of their own budget, and the admins of all others. */
export async function claimBudgetNotices(tx: Tx, { config }: Search): Promise<Found> {
  const notices = await tx.all(unpushed, { since: tx.now - FRESH_MS });
  if (notices.length === 0) return { notifications: [], more: false };
  const [recipients, people] = await Promise.all([recipientsOf(tx, config, "budget"), principalRows(tx)]);
  const notifications: NewNotification[] = [];
  for (const { key, scope, at } of notices) {
    await tx.run(markPushed, { key, expiresAt: at + FRESH_MS });
    const concerned = people.filter(({ handle, admin, disabled }) =>
      disabled ? false : scope.startsWith("person:") ? scope === `person:${handle}` : admin,
    );
    for (const to of concerned.flatMap(({ handle }) => recipients.get(handle) ?? []))
      notifications.push({ to, kind: "budget", id: "", occasion: key });
  }
  return { notifications, more: notices.length === PAGE };
}
