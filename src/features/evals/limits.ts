export const evalLimits = {
  casesPerAgent: 500,
  /** How many cases of one call run at the same time. */
  parallelCases: 4,
};
