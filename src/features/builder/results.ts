import { z } from "zod";
import { Budget } from "../../kernel/config/budgets.ts";
import { Timestamp } from "../../kernel/gate/results.ts";
import { NamedTool } from "../tools/results.ts";
import { Definition } from "./definition.ts";

export const Published = z.object({ name: z.string(), version: z.int() });

export const VersionView = z.object({
  version: z.int(),
  publishedBy: z.string(),
  publishedAt: Timestamp,
  editors: z.array(z.string()).describe("The people whose unapproved words it holds."),
  approvedBy: z.string().nullable(),
  restoredFrom: z.int().nullable(),
});

export const Ability = NamedTool.extend({
  asks: z.enum(["never", "sometimes", "always"]),
  when: z.string().describe("A sentence that says when it asks."),
});
export type Ability = z.infer<typeof Ability>;

export const Effects = z.object({
  abilities: z.array(Ability).describe("What it can do, besides talk in its rooms."),
  budget: Budget.optional().describe("What it may spend."),
  problems: z.array(z.string()).describe("Where it does less than its definition says, and why."),
});

export const AgentView = VersionView.extend({ name: z.string(), definition: Definition, ...Effects.shape });

export const Difference = z.object({ key: z.string(), before: z.unknown().optional(), after: z.unknown().optional() });

export const Options = z.object({
  mayBuild: z.boolean(),
  models: z.array(z.string()),
  tools: z.array(NamedTool.extend({ mayRun: z.boolean().describe("It may go under allow, and not only under ask.") })),
  skills: z.array(z.object({ path: z.string(), name: z.string(), description: z.string() })),
  groups: z.array(z.string()).describe("Your groups, or for an admin all."),
  mayUpload: z.boolean(),
});
