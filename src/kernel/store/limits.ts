/** Upgrading a cluster while it serves */
export const upgradeLimits = {
  /** How long `db migrate` and the first new server each wait for a moment at which no job has a write under way. Then they go ahead. */
  quietSeconds: 60,
  /** The time for replacing the other older servers. Meanwhile commits run one at a time, as those servers expect. */
  rolloutMinutes: 60,
} as const;
