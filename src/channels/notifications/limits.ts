/** Push */
export const pushLimits = {
  /** How old a mention may be and still be pushed, for example after an outage. */
  freshMinutes: 60,
  /** How long ntfy or a browser's push service has to answer. Then the notification counts as in doubt, and is not sent again. */
  answerSeconds: 10,
  /** How long a browser's push service keeps a notification for a device that is offline. */
  heldHours: 24,
  /** Browsers of one person that get Web Push. Another takes the place of the oldest. */
  devices: 20,
  /** How long an approval waits before it is mailed to someone who has Wardroom open. */
  mailAfterMinutes: 5,
} as const;
