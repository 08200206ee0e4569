import { z } from "zod";
import { CronLine } from "../../channels/triggers/config.ts";
import { modelAgentKeys } from "../../executors/model/config.ts";
import { kernelAgentKeys } from "../../kernel/config/agents.ts";
import { Handle, TimeZone } from "../../kernel/config/fields.ts";
import { RoomName } from "../../kernel/rooms/rooms.ts";
import { knowledgeAgentKeys } from "../knowledge/config.ts";
import { builderLimits } from "./limits.ts";

const { instructionsCharacters, listEntries, schedules } = builderLimits;

function listOf<Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodArray<Item>> {
  return z.array(item).max(listEntries).optional();
}

/** Conditions, binds and approvers come only from the operator's rules, so a builder gives only names. */
const ToolName = z
  .string("must be a capability's name. Conditions and binds are the operator's, under builders")
  .regex(/^([\w.-]{1,200}\*?|\*)$/, "must be a capability's name, or the start of one followed by *");

/** A sender from another system can be let in only by the operator. */
const Asker = z.string().regex(/^(group:)?[a-z][a-z0-9_-]{0,31}$/, "must be a lower-case handle or group:NAME");

const Schedule = z.strictObject({
  cron: CronLine.max(200).describe("When it runs: minute, hour, day, month and weekday."),
  timezone: TimeZone.optional().describe("Default: the zone of whoever sets it."),
  room: RoomName.optional().describe("Where it asks. Default: the private room of whoever sets it."),
  text: z.string().max(15_000).regex(/\S/, "is empty").describe("What it asks the agent."),
  owner: Handle.optional().describe("In whose name it asks. The server sets it to whoever adds or changes it."),
});
export type Schedule = z.output<typeof Schedule>;

/** All that a builder sets. The keys have the names that they have in the file. */
export const Definition = z.strictObject({
  description: kernelAgentKeys.description,
  instructions: z.string().max(instructionsCharacters).optional().describe("What the model is told."),
  model: z.string().min(1).max(200).optional().describe("Default: the first model that you may give."),
  reasoning: modelAgentKeys.reasoning,
  temperature: modelAgentKeys.temperature,
  maxOutputTokens: modelAgentKeys.maxOutputTokens,
  keepTranscripts: modelAgentKeys.keepTranscripts,
  sources: knowledgeAgentKeys.sources,
  skills: listOf(z.string().min(1).max(1000)).describe("Its skills, by the paths that agents_options lists."),
  allow: listOf(ToolName).describe("Capabilities that run unasked."),
  ask: listOf(ToolName).describe("Capabilities that need a person's approval. Wins over allow."),
  askers: listOf(Asker).describe("Who may give it work besides its owners: handles or group:NAME. Default: everyone."),
  owners: listOf(Handle).describe("Who may see and change it. Default: you."),
  budget: kernelAgentKeys.budget,
  schedules: z.array(Schedule).max(schedules).optional().describe("Requests that it is given at set times."),
});
export type Definition = z.output<typeof Definition>;

type Shape = typeof Definition.shape;

/** A change to a definition. A key that is left out stays as it is, and null removes it. */
export const Changes = z.strictObject(
  Object.fromEntries(
    Object.entries(Definition.shape).map(([key, schema]) => [
      key,
      schema.nullable().describe(schema.description ?? ""),
    ]),
  ) as { [Key in keyof Shape]: z.ZodNullable<Shape[Key]> },
);
export type Changes = z.output<typeof Changes>;

export function withChanges(definition: Definition, changes: Changes): Definition {
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  const merged = Object.entries({ ...definition, ...Object.fromEntries(given) });
  return Object.fromEntries(merged.filter(([, value]) => value !== null));
}

/** Returns the handle under which a person's draft runs. No real handle holds a dot, so nobody can mention or add it. */
export function draftHandle(person: string): string {
  return `${person}.draft`;
}

export function isDraftHandle(handle: string): boolean {
  return handle.endsWith(".draft");
}
