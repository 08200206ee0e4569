/** Transcripts */
export const transcriptLimits = {
  /** The people with whom one transcript is shared. */
  sharedWith: 100,
  /** How much of its request a list of transcripts shows. */
  requestCharacters: 200,
} as const;
