import { isExternalId } from "../channels/channel.ts";
import { type Clock, SECOND } from "../clock.ts";
import type { LiveConfig } from "../config/live.ts";
import type { Config } from "../config/schema.ts";
import type { TokenKind, TokenRow } from "../store/schema/identity.ts";
import type { Store } from "../store/store.ts";
import type { Reader } from "../store/transaction.ts";
import { findExternalPrincipal, findPrincipal, isConfigured, OPERATOR, type Principal } from "./principals.ts";
import { hashToken, randomToken, tokenByHash, tokenById } from "./tokens.ts";

/** What a token proves. */
export interface Credential {
  id: string;
  kind: TokenKind | "operator";
  principal: Principal;
  job: string | null;
  /** The id of the consent, for an OAuth client. The consent outlasts this token. */
  consent?: string | null;
  createdAt?: number;
}

export interface Identity {
  /** It is valid for the life of this process, and is kept only in memory and in the process's private run file. */
  operatorToken: string;
  principal(handle: string): Promise<Principal | undefined>;
  /** Returns undefined for a token that is unknown, expired or revoked, or whose holder can no longer act. */
  credential(token: string): Promise<Credential | undefined>;
  /** The time of each token's last use on this server, by its id, until that is stored. */
  recentUses: Map<string, number>;
  /** Drops all that is cached. */
  clearCache(): void;
}

/** Returns the time at which a feature ends a token early: 0 to refuse it now, or Infinity to leave it alone. */
export type TokenExpiry = (reader: Reader, config: Config, token: TokenRow) => Promise<number>;

export function createIdentity(store: Store, config: LiveConfig, clock: Clock, expiries: TokenExpiry[] = []): Identity {
  const operatorToken = randomToken();
  const operatorHash = hashToken(operatorToken);
  const storedToken = accessCache(store, clock, loadToken);
  const storedPrincipal = accessCache(store, clock, (handle) => findPrincipal(store, config.current, handle));
  const recentUses = new Map<string, number>();
  config.onChange(storedToken.clear);

  /** Returns the token with the time at which it really ends. A job's token ends with the token that took the job. */
  async function loadToken(hash: string): Promise<TokenRow | undefined> {
    const row = await tokenByHash(store, hash);
    if (!row) return undefined;
    const ends = await Promise.all(expiries.map((expiry) => expiry(store, config.current, row)));
    if (row.taker) ends.push((await tokenById(store, row.taker))?.expiresAt ?? 0);
    return { ...row, expiresAt: Math.min(row.expiresAt, ...ends) };
  }

  async function principal(handle: string): Promise<Principal | undefined> {
    if (isExternalId(handle)) return findExternalPrincipal(config.current, handle);
    const found = await storedPrincipal.get(handle);
    return found && isConfigured(found.kind, handle, config.current) ? found : undefined;
  }

  return {
    operatorToken,
    principal,
    recentUses,
    clearCache() {
      storedToken.clear();
      storedPrincipal.clear();
    },
    async credential(token) {
      const hash = hashToken(token);
      if (hash === operatorHash) return { id: "operator", kind: "operator", principal: OPERATOR, job: null };
      const row = await storedToken.get(hash);
      const now = clock.now();
      if (!row || row.expiresAt <= now) return undefined;
      const holder = await principal(row.principal);
      const { id, kind, job, consent, createdAt } = row;
      if (holder && kind !== "job" && kind !== "login") recentUses.set(id, now);
      return holder && { id, kind, principal: holder, job, consent, createdAt };
    },
  };
}

const MOST_ENTRIES = 50_000;

/** The signal of a change on another server can be lost, so no cached value is used for longer than this. */
const FRESH_MS = 2 * SECOND;

/** Caches look-ups until anyone's access changes. Misses are not cached, so that guessed keys cannot fill it. */
function accessCache<Value>(
  store: Store,
  clock: Clock,
  load: (key: string) => Promise<Value | undefined>,
): { get(key: string): Promise<Value | undefined>; clear(): void } {
  let entries = new Map<string, Value>();
  let since = clock.monotonic();
  const clear = (): void => {
    entries = new Map();
    since = clock.monotonic();
  };
  store.watch("access", clear);
  const get = async (key: string): Promise<Value | undefined> => {
    if (clock.monotonic() - since > FRESH_MS || entries.size > MOST_ENTRIES) clear();
    // If access changes while the value loads, it is stored in the map that was just discarded.
    const current = entries;
    const value = current.get(key) ?? (await load(key));
    if (value !== undefined) current.set(key, value);
    return value;
  };
  return { get, clear };
}
