const MIB = 2 ** 20;

/** The workspace */
export const workspaceLimits = {
  /** A command. A longer one is refused. */
  commandCharacters: 200_000,
  /** What the model is shown of a command's output, and again of its errors. The middle of a longer one is left out. */
  outputCharacters: 30_000,
  /** The files that a command holds while it runs. A write past that fails. */
  runningBytes: 256 * MIB,
  /** The files that one conversation keeps. A command that passes it keeps none of its changes. */
  keptBytes: 100 * MIB,
  /** The files that one command leaves new or changed. With more, it keeps none of its changes. */
  changedBytes: 32 * MIB,
  /** The files and folders that one conversation keeps. A command that passes it keeps none of its changes. */
  keptFiles: 2000,
  /** The path of a file that is kept. A command that leaves a longer one keeps none of its changes. */
  pathCharacters: 400,
  /** The files in `out/` that one reply gets. The model is told of any more. */
  replyFiles: 20,
  /** The conversation's latest messages whose attachments are in the workspace. */
  messages: 5000,
  /** The latest of those messages that have attachments. */
  messagesWithFiles: 200,
  /** The least that a tool's result must hold to be in `/results`. */
  resultCharacters: 1000,
  /** Commands that run for one asker at once on a server, or half of its processes if that is fewer. Their others wait. */
  commandsPerAsker: 2,
  /** Steps of a shell script, and turns of its loops. It then stops with the cause. */
  shellSteps: 300_000,
  /** How long a conversation's process stays ready for its next command. */
  idleSeconds: 120,
  /** Values in one chart. More are refused. */
  chartValues: 5000,
} as const;
