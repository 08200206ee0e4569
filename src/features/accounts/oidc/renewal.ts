import { every, HOUR, MINUTE } from "../../../kernel/clock.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { query } from "../../../kernel/store/query.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import type { OidcConfig } from "../config.ts";
import { recordSignIn } from "../sessions.ts";
import { type BindingRow, bindingOf, changeBinding, issuerOf, saveBinding } from "./bindings.ts";
import { decryptRefreshToken, encryptRefreshToken, syncGroups, syncProfile } from "./sign-on.ts";
import {
  type CancelJobs,
  endSuspension,
  SUSPENDED,
  suspend,
  suspendAbsent,
  trackProviderRemoval,
} from "./suspension.ts";

const RENEWAL_INTERVAL_MS = 10 * MINUTE;

const nextDue = query((db, $: { issuer: string; before: number }) =>
  db
    .selectFrom("bindings")
    .innerJoin("principals", "principals.handle", "bindings.handle")
    .selectAll("bindings")
    .where("issuer", "=", $.issuer)
    .where("refresh", "is not", null)
    .where("disabled", "in", [0, SUSPENDED])
    .where("askedAt", "<=", $.before)
    .orderBy("askedAt")
    .limit(1),
);

/** Periodically checks each person who has a refresh token with the provider. Returns the function that stops it. */
export function startRenewals(core: Core, cancelJobs: CancelJobs): () => Promise<void> {
  const { store, config, clock, log } = core;
  let round: Promise<void> | undefined;
  let tracking = Promise.resolve();
  let stopped = false;

  async function renewDue(oidc: OidcConfig): Promise<void> {
    const due = { issuer: issuerOf(oidc), before: clock.now() - RENEWAL_INTERVAL_MS };
    const failures: unknown[] = [];
    while (!stopped && (await store.get(nextDue, due))) {
      // The person is claimed in a transaction, because a provider revokes a token that two servers both present.
      const taken = await store.write(async (tx) => {
        const binding = await tx.get(nextDue, due);
        if (binding) await saveBinding(tx, { ...binding, askedAt: tx.now });
        return binding;
      });
      if (taken) await renew(core, oidc, taken, cancelJobs).catch((error) => failures.push(error));
    }
    if (failures.length > 0)
      log.warn({ err: failures[0] }, `The identity provider could not be asked about ${failures.length} people.`);
    if (!stopped) await suspendAbsent(core, oidc, cancelJobs);
  }

  function trackProvider(): void {
    tracking = tracking
      .then(() => (stopped ? undefined : trackProviderRemoval(core, cancelJobs)))
      .catch((err) =>
        log.warn({ err }, "A change of signIn.oidc could not be recorded. It is tried again in a minute."),
      );
  }
  trackProvider();
  config.onChange(trackProvider);

  const stop = every(clock, MINUTE, () => {
    trackProvider();
    const { oidc } = config.current.signIn;
    round ??=
      oidc &&
      renewDue(oidc)
        .catch((err) => log.warn({ err }, "Sign-ons could not be renewed."))
        .finally(() => (round = undefined));
  });
  return async () => {
    stopped = true;
    stop();
    await Promise.all([round, tracking]);
  };
}

async function renew(core: Core, oidc: OidcConfig, binding: BindingRow, cancelJobs: CancelJobs): Promise<void> {
  const { handle } = binding;
  /** Does nothing if the person has since signed on again, or been unbound. */
  const ifTokenUnchanged = (refresh: string | null, unit: (tx: Tx, now: BindingRow) => Promise<void>): Promise<void> =>
    core.store.writeWithRetry(async (tx) => {
      const now = await bindingOf(tx, core.config.current, handle);
      if (now?.refresh === refresh) await unit(tx, now);
    });
  const suspendRefused = async (tx: Tx, now: BindingRow): Promise<void> => {
    await changeBinding(tx, { ...now, vouchedAt: 0, refresh: null });
    recordSignIn(core, tx, handle, "oidc", "login", "denied");
    await suspend(core, tx, handle, cancelJobs);
  };

  // The person only has to sign on again. Their tokens end now, and the rest after `absenceDays`.
  const endSession = (tx: Tx, now: BindingRow): Promise<void> =>
    changeBinding(tx, {
      ...now,
      vouchedAt: Math.min(now.vouchedAt, Math.floor(tx.now - oidc.sessionHours * HOUR)),
      refresh: null,
    });

  const { refreshSignOn, endsWithSession } = await import("./provider.ts");
  const token = decryptRefreshToken(core, binding);
  const refreshed = await refreshSignOn(core, oidc, binding.subject, token);
  if (!refreshed) return ifTokenUnchanged(binding.refresh, endsWithSession(token) ? endSession : suspendRefused);
  // The old token is spent, so its successor is kept before anything else can fail.
  const refresh = encryptRefreshToken(core, handle, refreshed.refresh);
  await ifTokenUnchanged(binding.refresh, (tx, now) => saveBinding(tx, { ...now, refresh }));
  const claims = await refreshed.claims();
  await ifTokenUnchanged(refresh, async (tx, now) => {
    if (!(await syncGroups(tx, oidc, handle, claims))) return suspendRefused(tx, now);
    await saveBinding(tx, { ...now, vouchedAt: tx.now });
    await syncProfile(core, tx, handle, claims);
    await endSuspension(tx, handle);
  });
}
