import { z } from "zod";
import { Timestamp } from "../../kernel/gate/results.ts";

export const Health = z.object({
  server: z.string(),
  state: z
    .enum(["starting", "up", "down", "idle"])
    .describe("`idle`: it is reached with people's own accounts, and nobody is using it."),
  reason: z.string().optional(),
  detail: z.string().optional().describe("For admins only: an address, or the last that the program printed."),
  tools: z.int(),
  restarts: z.int(),
  pauseSeconds: z.number().optional().describe("The present pause between tries."),
  warnings: z.array(z.string()),
});
export type Health = z.infer<typeof Health>;

export const Change = z.object({
  section: z.enum(["command", "instructions", "tools", "prompts", "resources", "resourceTemplates"]),
  name: z.string(),
  before: z.unknown().optional().describe("Absent for what is new."),
  after: z.unknown().optional().describe("Absent for what is gone."),
});
export type Change = z.infer<typeof Change>;

export const Review = z.object({
  server: z.string(),
  state: z
    .enum(["new", "same", "changed", "down", "unseen"])
    .describe("`unseen`: it needs a person's own account, and nobody has connected one."),
  reason: z.string().optional(),
  changes: z.array(Change),
  warnings: z.array(z.string()),
  unsettled: z.array(z.string()).describe("Its reads that count as open-world only because nobody has settled it."),
  digest: z.string().optional().describe("Names what was seen, so that nothing else can be pinned in its place."),
});
export type Review = z.infer<typeof Review>;

export const ConnectionList = z.object({
  connections: z.array(
    z.object({ server: z.string(), connected: z.boolean(), since: Timestamp.optional(), url: z.string().optional() }),
  ),
});

export const NamedTool = z.object({
  name: z.string(),
  summary: z.string(),
  effect: z.enum(["read", "write"]),
  server: z.string().optional().describe("The tool server that offers it."),
});
export type NamedTool = z.infer<typeof NamedTool>;
