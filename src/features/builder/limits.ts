/** Agents that are made in the app */
export const builderLimits = {
  /** The agents of one installation. */
  agents: 10_000,
  /** An agent's instructions. */
  instructionsCharacters: 100_000,
  /** The entries in each of an agent's lists, such as `allow` or `askers`. */
  listEntries: 500,
  /** An agent's schedules. */
  schedules: 20,
} as const;
