/** Test cases */
export const evalLimits = {
  /** The saved cases of one agent, and the cases of each kind in one run. */
  casesPerAgent: 500,
  /** The cases of one run that are under way at the same time. */
  parallelCases: 4,
} as const;
