import { createCipheriv, createDecipheriv, type KeyObject, randomBytes } from "node:crypto";

const [NONCE_BYTES, TAG_BYTES] = [12, 16];
const NONCES_AT_ONCE = 256;

let unusedNonces = Buffer.alloc(0);

/** Every step of a job is sealed, and one call for random bytes costs about the same for 256 nonces as for one. */
function newNonce(): Buffer {
  if (unusedNonces.length === 0) unusedNonces = randomBytes(NONCES_AT_ONCE * NONCE_BYTES);
  const nonce = unusedNonces.subarray(0, NONCE_BYTES);
  unusedNonces = unusedNonces.subarray(NONCE_BYTES);
  return nonce;
}

/**
 * Encrypts a value with AES-256-GCM. `context` is authenticated too, so a value copied to another row does not decrypt.
 */
export function seal(key: KeyObject, context: unknown[], value: unknown): string {
  const nonce = newNonce();
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(Buffer.from(JSON.stringify(context)));
  const body = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64url");
}

/** Returns the value, or undefined if it was encrypted for another context or has been changed. */
export function unseal<T>(key: KeyObject, context: unknown[], sealed: string): T | undefined {
  const bytes = Buffer.from(sealed, "base64url");
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher
      .setAAD(Buffer.from(JSON.stringify(context)))
      .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return JSON.parse(
      String(Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()])),
    );
  } catch {
    return undefined;
  }
}

/** Tries each generation's key, for a value that may have been encrypted before a rotation. */
export function unsealWithAny<T>(sets: { vault: KeyObject }[], context: unknown[], sealed: string): T | undefined {
  for (const { vault } of sets) {
    const value = unseal<T>(vault, context, sealed);
    if (value !== undefined) return value;
  }
  return undefined;
}
