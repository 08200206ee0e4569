import { randomUUID } from "node:crypto";
import {
  type AuthenticationResponseJSON,
  generateAuthenticationOptions,
  generateRegistrationOptions,
  type RegistrationResponseJSON,
  verifyAuthenticationResponse,
  verifyRegistrationResponse,
} from "@simplewebauthn/server";
import { decodeAttestationObject, decodeClientDataJSON } from "@simplewebauthn/server/helpers";
import { z } from "zod";
import { HOUR, SECOND } from "../../../kernel/clock.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { findPrincipal } from "../../../kernel/identity/principals.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { accountLimits } from "../limits.ts";
import { bindingOf } from "../oidc/bindings.ts";
import { recordSignIn, type Session, startSession } from "../sessions.ts";
import { defineSignedValue } from "../signed-values.ts";
import { consumeChallenge, insertPasskey, passkeyById, passkeysOf, usePasskey } from "./rows.ts";

const CHALLENGE_MS = accountLimits.challengeSeconds * SECOND;

/** A challenge with `person` is for adding a passkey to that account. One without is for signing in. */
const Challenge = defineSignedValue<{ nonce: string; person?: string }>("passkey challenge", CHALLENGE_MS);

const Base64Url = z.string().regex(/^[\w-]{1,8192}$/);
const BrowserResponse = z.looseObject({
  id: Base64Url.max(1400),
  response: z.looseObject({ clientDataJSON: Base64Url }),
});

const bytesOf = (text: string): Uint8Array<ArrayBuffer> => new Uint8Array(Buffer.from(text, "base64url"));
const hostOf = (core: Core): string => new URL(core.publicUrl()).hostname;

/** Returns the challenge's nonce and the values that the library must find in the browser's response. */
function expectationsOf(core: Core, response: unknown, person?: string) {
  const { challenge } = decodeClientDataJSON(BrowserResponse.parse(response).response.clientDataJSON);
  const signed = Challenge.verify(core, Buffer.from(challenge, "base64url").toString());
  if (!signed || signed.person !== person) throw new Error("The challenge is not ours, or has expired.");
  const expectedOrigin = new URL(core.publicUrl()).origin;
  return { nonce: signed.nonce, expectedChallenge: challenge, expectedOrigin, expectedRPID: hostOf(core) };
}

/** A used challenge is remembered well past its expiry, because the clocks of replicas differ. */
const consume = (tx: Tx, nonce: string): Promise<boolean> => consumeChallenge(tx, { nonce, expiresAt: tx.now + HOUR });

export async function registrationOptions(core: Core, person: string): Promise<object> {
  return generateRegistrationOptions({
    rpName: "Wardroom",
    rpID: hostOf(core),
    userName: person,
    userDisplayName: person,
    userID: bytesOf(core.audit.digest(`passkey user ${person}`)),
    challenge: Challenge.sign(core, { nonce: randomUUID(), person }),
    timeout: CHALLENGE_MS,
    excludeCredentials: (await passkeysOf(core.store, person)).map(({ id }) => ({ id })),
    authenticatorSelection: { residentKey: "required", userVerification: "required" },
  });
}

async function verifyRegistration(core: Core, person: string, response: RegistrationResponseJSON) {
  const { nonce, ...expected } = expectationsOf(core, response, person);
  // We ask for no attestation. Given certificates, the library would fetch the revocation lists that they name.
  const attestation = decodeAttestationObject(bytesOf(response.response.attestationObject));
  if (!["none", "packed"].includes(attestation.get("fmt")) || attestation.get("attStmt").get("x5c"))
    throw new Error("It carries an attestation.");
  const { registrationInfo } = await verifyRegistrationResponse({ response, ...expected });
  if (!registrationInfo) throw new Error("Its signature is wrong.");
  return { nonce, ...registrationInfo.credential, id: BrowserResponse.shape.id.parse(registrationInfo.credential.id) };
}

export async function registerPasskey(
  core: Core,
  principal: string,
  name: string,
  response: unknown,
): Promise<{ id: string }> {
  const verifying = verifyRegistration(core, principal, response as RegistrationResponseJSON);
  const { nonce, id, counter, publicKey } = await verifying.catch((cause) => {
    throw new WardroomError("INVALID_INPUT", "The passkey could not be verified. Try again.", { cause });
  });
  return core.store.write(async (tx) => {
    if (!(await findPrincipal(tx, core.config.current, principal)))
      throw new WardroomError("DENIED", `${principal} is disabled.`);
    if (!(await consume(tx, nonce)) || (await passkeyById(tx, id)))
      throw new WardroomError("CONFLICT", "That passkey was added before.");
    if ((await passkeysOf(tx, principal)).length >= accountLimits.passkeys)
      throw new WardroomError("CONFLICT", `You have ${accountLimits.passkeys} passkeys. Remove one first.`);
    const key = Buffer.from(publicKey).toString("base64url");
    await insertPasskey(tx, { id, principal, name, publicKey: key, counter, createdAt: tx.now, usedAt: null });
    return { id };
  });
}

/** The options list no passkeys, so they tell a stranger nothing. */
export function signInOptions(core: Core): Promise<object> {
  const challenge = Challenge.sign(core, { nonce: randomUUID() });
  const rpID = hostOf(core);
  return generateAuthenticationOptions({ rpID, challenge, timeout: CHALLENGE_MS, userVerification: "required" });
}

async function verifySignIn(core: Core, response: AuthenticationResponseJSON) {
  const { nonce, ...expected } = expectationsOf(core, response);
  const passkey = await passkeyById(core.store, response.id);
  if (!passkey) throw new Error("There is no such passkey.");
  const credential = { ...passkey, publicKey: bytesOf(passkey.publicKey) };
  const { verified, authenticationInfo } = await verifyAuthenticationResponse({ response, credential, ...expected });
  if (!verified) throw new Error("Its signature is wrong.");
  return { nonce, passkey, counter: authenticationInfo.newCounter };
}

export async function signInByPasskey(core: Core, response: unknown, browser?: string): Promise<Session> {
  const refuse = (cause?: unknown): never => {
    if (cause instanceof WardroomError) throw cause;
    const message = "That passkey does not work here. It may have been removed: try another, or ask for a login link.";
    throw new WardroomError("DENIED", message, { cause });
  };
  const { nonce, passkey, counter } = await verifySignIn(core, response as AuthenticationResponseJSON).catch(refuse);
  const { principal } = passkey;
  const session = await core.store.write(async (tx) => {
    const config = core.config.current;
    // A passkey must not be a way around the provider.
    const admitted = (await findPrincipal(tx, config, principal)) && !(await bindingOf(tx, config, principal));
    if (admitted && (await consume(tx, nonce)) && (await usePasskey(tx, passkey, counter)))
      return startSession(core, tx, principal, "passkey", browser);
    return void recordSignIn(core, tx, principal, "passkey", "login", "denied");
  });
  return session ?? refuse();
}
