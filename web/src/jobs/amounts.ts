import { formatUsd } from "../../../src/kernel/wording.ts";
import type { Receipt } from "../server/calls.ts";

export function cost(usd: number | null): string {
  return usd === null ? "No price" : formatUsd(usd);
}

export function tokens(used: Receipt["tokens"]): string {
  return `${used.input.toLocaleString()} in${cachedShare(used)}, ${used.output.toLocaleString()} out`;
}

/** Returns words to put after a count of input tokens, if the provider read some of them from its cache. */
export function cachedShare({ input, cachedInput }: Receipt["tokens"]): string {
  return cachedInput > 0 ? ` (${Math.floor((100 * cachedInput) / input)}% cached)` : "";
}

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  if (ms >= 3_600_000) return `${Math.floor(ms / 3_600_000)} h ${Math.floor(ms / 60_000) % 60} min`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}
