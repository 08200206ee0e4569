import type { BindingRow } from "./oidc/bindings.ts";

export interface PasskeyRow {
  /** The credential's id. It and the key are base64url. */
  id: string;
  principal: string;
  name: string;
  publicKey: string;
  counter: number;
  createdAt: number;
  usedAt: number | null;
}

/** A passkey challenge that was answered, kept for as long as it would be accepted. */
export interface ChallengeRow {
  nonce: string;
  expiresAt: number;
}

/** A person's consent to an MCP client. Its code and then each refresh token is `SECRET.FAMILY`. */
export interface ConsentRow {
  id: string;
  principal: string;
  clientId: string;
  name: string;
  redirectUri: string;
  /** `family` is the hash of the part that never changes, and `secret` that of the whole current code or token. */
  family: string;
  secret: string;
  /** The PKCE challenge, until the code is spent. */
  challenge: string | null;
  createdAt: number;
  rotatedAt: number;
  expiresAt: number;
}

export interface AvatarRow {
  handle: string;
  /** The start of the image's hash. */
  digest: string;
  mediaType: string;
  /** The image, in base64. */
  data: string;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    avatars: AvatarRow;
    bindings: BindingRow;
    passkeys: PasskeyRow;
    challenges: ChallengeRow;
    consents: ConsentRow;
  }
}

export const avatarTable = `
  create table avatars (handle text primary key, digest text not null, "mediaType" text not null, data text not null);
`;

export const signInTables = `
  create table bindings (
    handle text primary key, issuer text not null, subject text not null, "vouchedAt" bigint not null, refresh text,
    "askedAt" bigint not null, unique (issuer, subject)
  );
  create table passkeys (
    id text primary key, principal text not null, name text not null, "publicKey" text not null,
    counter bigint not null, "createdAt" bigint not null, "usedAt" bigint
  );
  create index passkeys_principal on passkeys (principal);
  create table challenges (nonce text primary key, "expiresAt" bigint not null);
  create table consents (
    id text primary key, principal text not null, "clientId" text not null, name text not null,
    "redirectUri" text not null, family text not null unique, secret text not null, challenge text,
    "createdAt" bigint not null, "rotatedAt" bigint not null, "expiresAt" bigint not null
  );
  create index consents_principal on consents (principal);
`;
