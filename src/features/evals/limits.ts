/** Test cases */
export const evalLimits = {
  /** The saved cases of one agent, and the cases of each kind in one run. */
  casesPerAgent: 500,
  /** One saved case, with its conversation and its tools' results. */
  caseBytes: 4 * 2 ** 20,
  /** The cases of one run that are under way at the same time. */
  parallelCases: 4,
} as const;
