import { every, SECOND } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { markTokenUsed } from "../../kernel/identity/tokens.ts";
import { accountLimits } from "./limits.ts";

/**
 * Stores when each token was last used, every few minutes and in one commit, so that no request has to write it.
 * Returns the function that stops it, which stores the rest.
 */
export function storeTokenUses({ identity, store, clock }: Core): () => void {
  function flush(): void {
    const uses = [...identity.recentUses];
    identity.recentUses.clear();
    if (uses.length > 0) store.later((tx) => Promise.all(uses.map(([id, at]) => markTokenUsed(tx, id, at))));
  }
  const stop = every(clock, accountLimits.lastUseSeconds * SECOND, flush);
  return () => {
    stop();
    flush();
  };
}
