import { Command } from "commander";
import { messageOf } from "../kernel/errors.ts";
import { version } from "../kernel/version.ts";
import { accountCommands } from "./accounts.ts";
import { auditCommands } from "./audit.ts";
import { backupCommands } from "./backup.ts";
import { callCommands } from "./call.ts";
import { checkCommands } from "./check.ts";
import { connectCommands } from "./connect.ts";
import { dbCommands } from "./db.ts";
import { doctorCommands } from "./doctor.ts";
import { environmentCommands } from "./environments.ts";
import { evalCommands } from "./eval.ts";
import { guardCommands } from "./guard.ts";
import { initCommands } from "./init.ts";
import { jobCommands } from "./jobs.ts";
import { keyCommands } from "./keys.ts";
import { knowledgeCommands } from "./knowledge.ts";
import { matrixCommands } from "./matrix.ts";
import { partnerCommands } from "./partners.ts";
import { pauseCommands } from "./pause.ts";
import { roomCommands } from "./rooms.ts";
import { serveCommands } from "./serve.ts";
import { slackCommands } from "./slack.ts";
import { tell } from "./terminal.ts";
import { toolCommands } from "./tools.ts";
import { usageCommands } from "./usage.ts";

const groups = [
  serveCommands,
  initCommands,
  checkCommands,
  doctorCommands,
  accountCommands,
  callCommands,
  auditCommands,
  jobCommands,
  evalCommands,
  toolCommands,
  connectCommands,
  usageCommands,
  slackCommands,
  matrixCommands,
  roomCommands,
  pauseCommands,
  guardCommands,
  environmentCommands,
  knowledgeCommands,
  partnerCommands,
  dbCommands,
  keyCommands,
  backupCommands,
];

export function createProgram(): Command {
  const program = new Command("wardroom")
    .description("Rooms where people and AI agents work together.")
    .version(version);
  for (const addCommands of groups) addCommands(program);
  // Set last, or every command would inherit it.
  return program.showHelpAfterError("wardroom --help lists the commands. Options go after a command's name.");
}

export async function runCli(argv: string[]): Promise<void> {
  // A reader such as `head` may leave early.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    tell(messageOf(error));
    process.exitCode = 1;
  }
}
