/** Feedback */
export const feedbackLimits = {
  /** One comment. */
  commentCharacters: 4000,
  /** How much of a request, and of its reply, an agent's owners are shown. */
  quotedCharacters: 2000,
} as const;
