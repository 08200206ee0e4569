/** Rooms */
export const roomLimits = {
  /** A room's title. A longer one is refused. */
  titleCharacters: 80,
  /** A room's topic. A longer one is refused. */
  topicCharacters: 250,
  /** Pinned messages in one room. Another is refused. */
  pinnedMessages: 100,
  /** The names in one message that are checked for people who will not see it. Later ones get no notice. */
  absentPeople: 20,
  /** How far back in a room's main line a mention becomes unread for a person who is added after it. */
  missedMentionEvents: 100,
  /** Different emoji on one message. Another is refused. */
  emoji: 30,
  /** Reactions to one message. Another is refused. */
  reactions: 1000,
  /** The text after which a page of `rooms_read` ends, with `more: true`. */
  pageCharacters: 2 ** 23,
  /** The same in a job, whose model must hold the page in its context. */
  jobPageCharacters: 50_000,
  /** How many of the last events of a room's main line `rooms_unread` counts among. */
  unreadEvents: 1000,
  /** The mentions that `rooms_unread` counts in a room's main line, or in a thread. */
  unreadMentions: 100,
  /** The followed threads with unseen replies that `rooms_unread` counts, the newest first. */
  unreadThreads: 100,
  /** The part of a message that `rooms_threads` and `rooms_mentions` return. */
  previewCharacters: 1000,
  /** How long an upload is kept if no message carries it. */
  unsentUploadDays: 7,
  /** An HTML file whose source an agent is given. Of a larger one, it gets the text that a browser would show. */
  htmlSourceBytes: 100_000,
  /** The text of a document that an agent is given. One that unpacks to more is refused. */
  documentCharacters: 16_000_000,
} as const;

/** Message search */
export const messageSearchLimits = {
  /** A message's distinct terms that are indexed, with a space after each. Later ones are not found. */
  indexedCharacters: 250_000,
  /** Waiting events that a search indexes first, or fewer when they are long. Past it the answer has `partial: true`. */
  waitingEvents: 10_000,
  /** Messages with the query's words that one search looks at. Past it the answer has `partial: true`. */
  candidates: 2000,
  /** The text that one search looks at. Past it the answer has `partial: true`. */
  readCharacters: 2 ** 22,
} as const;
