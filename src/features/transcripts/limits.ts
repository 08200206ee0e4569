export const transcriptLimits = {
  /** The most people with whom one transcript can be shared. */
  sharedWith: 100,
  /** How much of its request a list of transcripts shows. */
  requestCharacters: 200,
};
