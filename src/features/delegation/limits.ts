/** Delegation */
export const delegationLimits = {
  /** Agents outside its room that a model is told of. It can still ask others by name. */
  listedAgents: 40,
} as const;
