import { z } from "zod";
import { Command } from "./fields.ts";

/** The keys of a coding agent that runs as a child process. */
export const acpFields = {
  acp: Command.optional().describe("Makes this a local coding agent: a program that speaks ACP, with its arguments."),
  sandbox: Command.optional().describe("A command that confines the acp program, which is appended to it."),
  unconfined: z
    .boolean()
    .default(false)
    .describe("Run the acp program with no sandbox, able to read the server's keys."),
};

export function checkAcp(agent: z.output<z.ZodObject<typeof acpFields>>, context: z.RefinementCtx): void {
  if (agent.acp && !agent.sandbox && !agent.unconfined) {
    const message = "has a shell that could read the server's keys: give it a sandbox command, or set unconfined: true";
    context.addIssue({ code: "custom", path: ["acp"], message });
  }
}
