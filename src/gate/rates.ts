const MOST_KEYS = 100_000;
const OVERFLOW = "";

/**
 * Allows `limit` in a burst, and `limit` per window after it. One number per key: the time at which its
 * allowance is whole again. A key that is whole is forgotten, so memory follows the active senders only.
 */
export class RateLimit {
  readonly #wholeAt = new Map<string, number>();
  #sweptAt = 0;

  constructor(readonly windowMs: number) {}

  get size(): number {
    return this.#wholeAt.size;
  }

  /** Takes one, and answers 0; or answers how many milliseconds to wait. */
  take(key: string, limit: number, now: number): number {
    if (now - this.#sweptAt > this.windowMs) this.#sweep(now);
    // Evicting a key would forgive it. When there are too many, the newcomers share one allowance.
    const slot = this.#wholeAt.size < MOST_KEYS || this.#wholeAt.has(key) ? key : OVERFLOW;
    const debt = Math.max((this.#wholeAt.get(slot) ?? 0) - now, 0) + this.windowMs / limit;
    // Less than a millisecond over is rounding.
    if (debt >= this.windowMs + 1) return Math.ceil(debt - this.windowMs);
    this.#wholeAt.set(slot, now + debt);
    return 0;
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [key, wholeAt] of this.#wholeAt) if (wholeAt <= now) this.#wholeAt.delete(key);
  }
}
