import { mayDecide } from "../../kernel/approvals/rows.ts";
import { MINUTE } from "../../kernel/clock.ts";
import { activePrincipal, type Principal, principalRows } from "../../kernel/identity/principals.ts";
import { columns, query } from "../../kernel/store/query.ts";
import type { ApprovalRow } from "../../kernel/store/schema/approvals.ts";
import { defineSweep } from "../../kernel/store/sweep.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { pushLimits } from "./limits.ts";
import { type Found, type NewNotification, type Recipient, recipientsOf, type Search } from "./recipients.ts";
import type { PushedApprovalRow } from "./tables.ts";

const PAGE = 200;

/** Finds the waiting approvals that nobody was told of yet, and those whose mail was put off until now. */
const due = query((db, $: { now: number }) =>
  db
    .selectFrom("approvals")
    .leftJoin("push_approvals as told", "told.id", "approvals.id")
    .select(["approvals.id", "job", "card", "need", "remindAt", "approvals.expiresAt", "mailAt"])
    .where("state", "=", "pending")
    .where("approvals.expiresAt", ">", $.now)
    .where((eb) => eb("told.id", "is", null).or("mailAt", "<=", $.now))
    .orderBy("approvals.id")
    .limit(PAGE),
);
const pushedAndWaiting = query((db, $: { job: string; now: number }) =>
  db
    .selectFrom("approvals")
    .innerJoin("push_approvals", "push_approvals.id", "approvals.id")
    .select("need")
    .where("job", "=", $.job)
    .where("state", "=", "pending")
    .where("approvals.expiresAt", ">", $.now),
);
const markPushed = query((db, $: PushedApprovalRow) =>
  db
    .insertInto("push_approvals")
    .values(columns($, "id", "expiresAt", "mailAt"))
    .onConflict((conflict) => conflict.column("id").doUpdateSet(columns($, "mailAt"))),
);
export const sweepPushedApprovals = defineSweep({ table: "push_approvals", key: "id" }, (eb, now) =>
  eb("expiresAt", "<=", now),
);

export async function claimApprovals(tx: Tx, { config, isPresent }: Search): Promise<Found> {
  const approvals = await tx.all(due, { now: tx.now });
  const recipients = approvals.length > 0 ? await recipientsOf(tx, config, "approval") : undefined;
  if (!recipients?.size) return { notifications: [], more: false };
  const people = (await principalRows(tx)).flatMap((row): Principal | [] =>
    recipients.has(row.handle) ? (activePrincipal(row, config) ?? []) : [],
  );
  const notifications: NewNotification[] = [];
  for (const approval of approvals) {
    const wasPutOff = approval.mailAt !== null;
    // The calls on one card can have different approvers, and each of those is pushed once while the card waits for them.
    const earlier =
      approval.job && !wasPutOff ? await tx.all(pushedAndWaiting, { job: approval.job, now: tx.now }) : [];
    const places = people
      .filter((person) => mayDecide(person, approval))
      .flatMap((person) => {
        const wasPushed = earlier.some((other) => mayDecide(person, other));
        return recipients.get(person.id)?.filter(({ way }) => way === "email" || !wasPushed) ?? [];
      });
    // Someone who has Wardroom open will probably decide there, so they get a mail only if it still waits a bit later.
    const chosen = places.filter(({ way, handle }) =>
      wasPutOff ? way === "email" : way === "push" || !isPresent(handle),
    );
    const mailAt = !wasPutOff && chosen.length < places.length ? tx.now + pushLimits.mailAfterMinutes * MINUTE : null;
    await tx.run(markPushed, { ...approval, mailAt });
    for (const to of chosen)
      notifications.push({ to, kind: "approval", id: approval.id, occasion: occasionOf(approval, to) });
  }
  return { notifications, more: approvals.length === PAGE };
}

/** A card gets one mail, however its calls come due. A reminder is an occasion of its own. */
function occasionOf(
  { id, job, card, remindAt }: Pick<ApprovalRow, "id" | "job" | "card" | "remindAt">,
  to: Recipient,
): string {
  const subject = job && to.way === "email" ? `${job}:${card}` : id;
  return job && remindAt === null ? `${subject}:reminder` : subject;
}
