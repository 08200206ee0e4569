import { z } from "zod";
import { isoTime } from "../../../kernel/clock.ts";
import { Handle } from "../../../kernel/config/fields.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { type Call, defineCapability } from "../../../kernel/gate/capability.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { Empty } from "../../../kernel/gate/results.ts";
import { resolveOwner } from "../access.ts";
import { bindingOf } from "../oidc/bindings.ts";
import { PasskeyList } from "../results.ts";
import { requireSession } from "../sessions.ts";
import { signedInRecently } from "../sign-in-methods.ts";
import { passkeysUnavailableReason } from "./availability.ts";
import { deletePasskey, passkeyById, passkeysOf } from "./rows.ts";

export function passkeyCapabilities(core: Core) {
  const { store, config } = core;

  async function unavailableReasonFor(person: string): Promise<string | undefined> {
    if (await bindingOf(store, config.current, person)) return "This account signs in through the identity provider.";
    return passkeysUnavailableReason(core);
  }

  async function requireCanAddPasskey(call: Call): Promise<void> {
    await requireSession(call);
    const reason = await unavailableReasonFor(call.caller.principal.id);
    if (reason) throw new WardroomError("DENIED", reason);
    if (!signedInRecently(core, call.caller)) {
      const message =
        "A passkey can be added only within an hour of signing in. Sign in again, with another passkey or a new login link.";
      throw new WardroomError("DENIED", message);
    }
  }

  return [
    defineCapability({
      name: "passkeys_begin",
      summary: "Start adding a passkey. Returns the options for the browser. For the web app.",
      effect: "read",
      access: "inPerson",
      input: z.object({}),
      result: z.looseObject({}).describe("The options for navigator.credentials.create, as JSON."),
      prepare: requireCanAddPasskey,
      async run(_, { caller }) {
        const { registrationOptions } = await import("./webauthn.ts");
        return { ...(await registrationOptions(core, caller.principal.id)) };
      },
    }),
    defineCapability({
      name: "passkeys_add",
      summary: "Add the passkey that the browser made. For the web app.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        name: z.string().trim().min(1).max(60).describe("What tells it from your others."),
        credential: z.looseObject({}).describe("The browser's answer."),
      }),
      result: z.object({ id: z.string() }),
      prepare: requireCanAddPasskey,
      run: async ({ name, credential }, { caller }) =>
        (await import("./webauthn.ts")).registerPasskey(core, caller.principal.id, name, credential),
    }),
    defineCapability({
      name: "passkeys_list",
      summary: "List passkeys, with the reason if they cannot be used.",
      effect: "read",
      access: "inPerson",
      input: z.object({ name: Handle.optional().describe("Default: you. Only an admin may name another.") }),
      result: PasskeyList,
      async run(input, { caller }) {
        const person = resolveOwner(caller, "passkeys", input.name);
        const passkeys = (await passkeysOf(store, person)).map(({ id, name, createdAt, usedAt }) => ({
          ...{ id, name, createdAt: isoTime(createdAt) },
          usedAt: usedAt === null ? null : isoTime(usedAt),
        }));
        return { passkeys, unavailable: await unavailableReasonFor(person) };
      },
    }),
    defineCapability({
      name: "passkeys_remove",
      summary: "Remove a passkey. Sessions that it opened stay, until tokens_revoke ends them.",
      effect: "write",
      access: "inPerson",
      input: z.object({ id: z.string().max(1400).describe("The passkey's id, from passkeys_list.") }),
      subject: async ({ id }, _, reader) => (await passkeyById(reader, id))?.principal,
      result: Empty,
      async commit({ id }, { caller: { principal } }, tx) {
        const passkey = await passkeyById(tx, id);
        if (!passkey || !(principal.admin || passkey.principal === principal.id))
          throw new WardroomError("NOT_FOUND", "There is no such passkey.");
        await deletePasskey(tx, id);
      },
    }),
  ];
}
