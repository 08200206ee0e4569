/** Webhooks */
export const webhookLimits = {
  /** A delivery's body. */
  payloadBytes: 2 ** 20,
  /** How far a delivery's signed time may be from the server's clock. */
  clockMinutes: 5,
  /** How long a delivery's id is known, and refused again. A sender signs each retry afresh, for some days. */
  rememberedDays: 30,
  /** How long the body of an unsigned delivery that has no id is known, and taken for a retry. */
  retryMinutes: 5,
  /** The least time between two log lines about one cause of refusals, and between two writes of their counts. */
  refusalSeconds: 10,
  /** How long a count of refusals is kept after the latest one. */
  refusalDays: 30,
} as const;

/** Follow-ups */
export const followUpLimits = {
  /** A follow-up's text. */
  textCharacters: 16_000,
  /** The follow-ups that one person has at a time. */
  perPerson: 100,
  /** The follow-ups that one list shows, soonest first. */
  listed: 1000,
} as const;
