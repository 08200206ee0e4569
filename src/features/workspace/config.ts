import { totalmem } from "node:os";
import { z } from "zod";
import type { ConfigSection } from "../../kernel/config/format.ts";

const MOST_DEFAULT_PROCESSES = 6;

const keys = {
  workspace: z
    .strictObject({
      seconds: z.int().min(1).max(3600).default(30).describe("How long one command may run."),
      megabytes: z.int().min(256).default(512).describe("How much memory one command may use."),
      processes: z
        .int()
        .min(1)
        .optional()
        .describe(
          "How many commands one server runs at once. Others wait. By default, as many as take about half of its memory, up to 6.",
        ),
    })
    .prefault({})
    .describe("The shell that `workspace_run` gives an agent."),
};

export const workspaceConfig: ConfigSection = {
  keys,
  readAtStart: ({ workspace }) => ({ "workspace.processes": String(workspace.processes) }),
};

/** Returns how many commands may run at once. `memory` is the container's limit in bytes, or else the machine's. */
export function processesFor(
  { processes, megabytes }: z.output<typeof keys.workspace>,
  memory = Math.min(process.constrainedMemory() || Number.POSITIVE_INFINITY, totalmem()),
): number {
  const fitInHalf = Math.round(memory / 2 / (megabytes * 2 ** 20));
  return processes ?? Math.min(Math.max(fitInHalf, 1), MOST_DEFAULT_PROCESSES);
}

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys extends Readonly<typeof keys> {}
}
