import { emailFeature } from "../../channels/email/feature.ts";
import { defineFeature } from "../../feature.ts";
import { emailRemoved, setEmail } from "../../kernel/identity/email-addresses.ts";
import { principalRow } from "../../kernel/identity/principals.ts";
import { deleteExpiredTokens } from "../../kernel/identity/tokens.ts";
import { emptyTable, repeatRemoval, runStatement } from "../../kernel/store/restore-steps.ts";
import { auditCapabilities } from "./audit.ts";
import { clientCapabilities } from "./clients/capabilities.ts";
import { deleteExpiredConsents } from "./clients/rows.ts";
import { accountsConfig } from "./config.ts";
import { bindingRemoved, deleteBinding, signInExpiry } from "./oidc/bindings.ts";
import { bindingCapabilities } from "./oidc/capabilities.ts";
import { startRenewals } from "./oidc/renewal.ts";
import { editCapability, reloadCapability } from "./operator.ts";
import { passkeyCapabilities } from "./passkeys/capabilities.ts";
import { deleteExpiredChallenges, passkeyRestoreSteps } from "./passkeys/rows.ts";
import { peopleCapabilities } from "./people.ts";
import { avatarRemoved, profileCapabilities, setAvatar } from "./profiles.ts";
import { avatarTable, signInTables } from "./tables.ts";
import { storeTokenUses } from "./token-uses.ts";
import { tokenCapabilities } from "./tokens.ts";

/** People, their tokens and how they sign in. */
export const accountsFeature = defineFeature({
  prefixes: ["users", "tokens", "passkeys", "clients", "agents", "configuration"],
  config: accountsConfig,
  migrations: { 1: [signInTables], 2: [avatarTable] },
  afterRestore: [
    emptyTable("consents"),
    runStatement((db) => db.updateTable("bindings").set({ refresh: null })),
    repeatRemoval(bindingRemoved, (tx, { handle }) => deleteBinding(tx, handle)),
    repeatRemoval(
      emailRemoved,
      async (tx, { handle }) => (await principalRow(tx, handle)) && setEmail(tx, handle, null),
    ),
    repeatRemoval(avatarRemoved, (tx, { handle }) => setAvatar(tx, handle, null)),
    ...passkeyRestoreSteps,
  ],
  tokenExpiry: signInExpiry,
  create({ core, jobs, checkpoints, use }) {
    let stopStoringUses: (() => void) | undefined;
    let stopRenewals: (() => Promise<void>) | undefined;
    return {
      capabilities: [
        ...bindingCapabilities(core),
        ...passkeyCapabilities(core),
        ...clientCapabilities(core),
        ...peopleCapabilities(core, jobs.cancelAskedBy, use(emailFeature)),
        ...profileCapabilities(core),
        ...tokenCapabilities(core),
        ...auditCapabilities(core, checkpoints),
        editCapability(),
        reloadCapability(core),
      ],
      start() {
        stopStoringUses = storeTokenUses(core);
        stopRenewals = startRenewals(core, jobs.cancelAskedBy);
      },
      async sweep(now: number) {
        await deleteExpiredTokens(core.store, now);
        await deleteExpiredConsents(core.store, now);
        await deleteExpiredChallenges(core.store, now);
      },
      async close() {
        stopStoringUses?.();
        await stopRenewals?.();
      },
    };
  },
  routes: async () => ({
    doors: [
      (await import("./routes/login.ts")).loginDoor,
      (await import("./routes/oauth.ts")).oauthDoor,
      (await import("./routes/avatars.ts")).avatarDoor,
    ],
  }),
});
