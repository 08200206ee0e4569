/** Slack */
export const slackLimits = {
  /** How old a message may be. An older one counts as history, and starts no job. */
  historyDays: 7,
  /** A request from the Events API. */
  requestBytes: 2 ** 20,
  /** How far the signed time of such a request may be from this server's clock. */
  clockMinutes: 5,
  /** The text of one Slack message. A longer answer is posted in several. */
  partBytes: 8000,
  /** An answer that is posted as messages. A longer one is posted as a file, below its beginning. */
  answerCharacters: 120_000,
  /** Edits of status messages in a minute, over all jobs. Slack allows an app about 50 edits. */
  statusEditsPerMinute: 40,
  /** How long a file is tried. Then the agent is asked without it. */
  fileSeconds: 60,
  /** Approvers who get one card in a direct message. The others find it in the web app. */
  privateCards: 10,
  /** How long a message waits for the app to be invited back to its channel. */
  absenceHours: 24,
  /** How long a message is tried while it seems to cause a fault itself. Then it is given up, and the channel goes on. */
  failingMinutes: 10,
  /** How often the workspace's members, channels and messages are checked for events that were lost. */
  catchUpMinutes: 60,
} as const;
