/** Email */
export const emailLimits = {
  /** The life of a sign-in link that was sent by email, and how long Wardroom tries to send it. */
  signInLinkMinutes: 15,
  /** Sign-in links that one person is sent in an hour. Further requests are ignored. */
  signInLinksPerHour: 6,
  /** How long any other mail is tried again while the mail server is down or refuses it for now. */
  retryHours: 72,
  /** How long the mail server has for each step of a delivery. */
  answerSeconds: 20,
} as const;
