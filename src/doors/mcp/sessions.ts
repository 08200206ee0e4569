import { hash, randomBytes } from "node:crypto";

/**
 * A session of the 2025 revisions only tells one client's request ids from another's. So its id is a nonce tied to the token, and
 * nothing is stored: it cannot pile up, works on every replica and across restarts, and dies with its token.
 */
export function sessionFor(token: string, nonce = randomBytes(12).toString("base64url")): string {
  return `${nonce}.${hash("sha256", `${nonce}.${token}`, "base64url")}`;
}

export function isSessionOf(token: string, session: string): boolean {
  return session === sessionFor(token, session.split(".", 1)[0]);
}
