/** Returns null if any of the calls had no price. */
export function totalCost(parts: { costUsd?: number | null | undefined }[]): number | null {
  return parts.some(({ costUsd }) => costUsd === null) ? null : parts.reduce((sum, it) => sum + (it.costUsd ?? 0), 0);
}
