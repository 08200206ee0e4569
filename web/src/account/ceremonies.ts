import {
  type PublicKeyCredentialCreationOptionsJSON,
  type PublicKeyCredentialRequestOptionsJSON,
  startAuthentication,
  startRegistration,
} from "@simplewebauthn/browser";
import { change } from "../server/cache.ts";
import { post, rpc } from "../server/rpc.ts";

const wordings: Record<string, string> = {
  NotAllowedError: "No passkey was used: the request was cancelled or timed out.",
  InvalidStateError: "This device already has a passkey for your account.",
  SecurityError: "Passkeys work only at this server's public address. Open Wardroom there.",
};

/** A browser's own messages point at the specification. */
function reword(error: Error): never {
  throw new Error(wordings[error.name] ?? "This browser could not use a passkey. Try another browser or device.");
}

export async function addPasskey(name: string): Promise<void> {
  const options: object = await rpc("passkeys_begin", {});
  const optionsJSON = options as PublicKeyCredentialCreationOptionsJSON;
  const credential = { ...(await startRegistration({ optionsJSON }).catch(reword)) };
  await change("passkeys_add", { name, credential }, "passkeys_list", "users_me");
}

export async function signInByPasskey(): Promise<void> {
  const optionsJSON = (await post("/sign-in/passkey/options")) as PublicKeyCredentialRequestOptionsJSON;
  await post("/sign-in/passkey", await startAuthentication({ optionsJSON }).catch(reword));
}
