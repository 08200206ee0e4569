/** Memory */
export const memoryLimits = {
  /** One note. */
  noteCharacters: 2000,
  /** The notes that one agent keeps for one person, or for one room. */
  notes: 500,
  /** How many of those places a job that has read untrusted text cannot take, so that planted notes never fill them all. */
  reservedNotes: 100,
  /** The notes that a model is shown at the start of a job. A small context holds fewer. It can search the rest. */
  promptBytes: 16_000,
  /** The notes that a model is shown as stubs. */
  promptStubs: 20,
  /** The notes in one page of a list. */
  pageNotes: 100,
  /** The notes that one search returns. */
  searchResults: 20,
  /** How many of a person's newest notes one search looks at. A job's search looks at all that it may read. */
  searchedNotes: 2000,
} as const;
