import { z } from "zod";
import type { ConfigSection } from "../../kernel/config/format.ts";

const keys = {
  workspace: z
    .strictObject({
      seconds: z.int().min(1).max(3600).default(30).describe("How long one command may run."),
      megabytes: z.int().min(256).default(1024).describe("How much memory one command may use."),
      processes: z.int().min(1).default(6).describe("How many commands one server runs at once. Others wait."),
    })
    .prefault({})
    .describe("The shell that `workspace_run` gives an agent."),
};

export const workspaceConfig: ConfigSection = {
  keys,
  readAtStart: ({ workspace }) => ({ "workspace.processes": String(workspace.processes) }),
};

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys extends Readonly<typeof keys> {}
}
