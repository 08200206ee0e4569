export const feedbackLimits = {
  commentCharacters: 4000,
  /** How much of a request and of its reply the owners' list shows. */
  quotedCharacters: 2000,
};
