export const MIB = 2 ** 20;

/** Model agents */
export const modelAgentLimits = {
  /** The agent's latest answers to an asker which, with their requests, a job reads whatever their voices. */
  exchangeAnswers: 5,
  /** The age of those messages. An older one is a stub if its voices would make the job need approvals. */
  exchangeSeconds: 1800,
  /** A thread's latest messages that a job reads, beside the first, whatever their voices. */
  threadMessages: 100,
  /** A shared room's latest messages that a job is shown beside the asker's own exchange. `rooms_read` has the rest. */
  recentMessages: 50,
  /** A conversation's messages that a job is shown. Past it, the older half become a summary. */
  conversationMessages: 1000,
  /** Those messages, however large the model's context is. Past it, the older ones become a summary. */
  conversationBytes: 360_000,
  /** Messages that no summary covers yet, and that one job reads. Older ones are left out, and the model is told. */
  historyMessages: 2000,
  /** The text of those messages. */
  historyCharacters: 2_000_000,
  /** Model calls for one summary. Older material is left out, and the model is told. */
  summaryCalls: 16,
  /** Attachments of earlier messages that a job is shown. It can open older ones. */
  earlierFiles: 16,
  /** The images and scans among them, together. */
  earlierFileBytes: 12 * MIB,
  /** What is shown of an attachment's text at once. The model can open the rest. */
  attachmentCharacters: 100_000,
  /** An attached spreadsheet that a model with a workspace is shown. It works on a larger one there. */
  shownSpreadsheetBytes: 100 * 1024,
  /** A PDF's pages that a model is shown as pictures at once. It opens those of a longer attachment as it needs them. */
  scanPages: 20,
  /** Attachments that are listed beside a conversation's summary, or fewer in a small context. `rooms_read` has the rest. */
  summaryFiles: 100,
  /** People in the room who are named to the model. It is told that there are others. */
  listedPeople: 50,
  /** Reads of one turn that run at once. The rest follow. */
  parallelReads: 16,
  /** Turns in a row that only repeat earlier calls and get the same results. The job then fails. */
  repeatedTurns: 20,
  /** Turns in a row that reach the output limit in the middle of a call. The job then fails. */
  cutOffTurns: 3,
  /** Images from tools that an answer gets when it names none. The latest are taken. */
  replyImages: 4,
  /** Tools in one answer of `tools_search`. Weaker matches are left out. */
  foundTools: 10,
  /** The description of each. The rest shows once the tool is loaded. */
  summaryCharacters: 300,
  /** Words of its query. Later ones are ignored. */
  queryWords: 20,
} as const;

/** Remote agents */
export const remoteAgentLimits = {
  /** Files in one reply or question. With more, the job fails. */
  files: 32,
  /** One response, which has room for a job's files in base64 and its text. A larger one ends the job. */
  responseBytes: 40 * MIB,
  /** Commas and opening brackets in one response, since each can become an object. With more, the job ends. */
  responseMarks: 600_000,
  /** All that is being read from one agent at once. Past it, a response of over 1 MiB ends its job. */
  bufferedBytes: 128 * MIB,
  /** A card, or an answer of the token endpoint. A larger one counts as unreadable. */
  documentBytes: MIB,
  /** Signatures of a card that are tried against `cardKey`. Later ones are ignored. */
  signatures: 8,
  /** The id of a task or a context. An answer with a longer one is not valid. */
  idCharacters: 1024,
} as const;

/** Coding agents */
export const codingAgentLimits = {
  /** One message, as in the ACP SDK. Past it, the process is stopped. */
  messageBytes: 32 * MIB,
  /** Standard output and standard error together, in one job. Past it, the process is stopped. */
  outputBytes: 256 * MIB,
  /** Lines that are not ACP, or ask for what Wardroom does not offer. With more, the process is stopped. */
  strayLines: 100,
} as const;

/** Standing agents */
export const standingAgentLimits = {
  /** One `rooms_wait`, which clients would give up at 60 s. A longer wait ends here, with no mentions. */
  waitSeconds: 50,
  /** The token that comes with a mention. It is then refused, and the next delivery brings a new one. */
  mentionTokenSeconds: 7 * 24 * 3600,
} as const;
