import { z } from "zod";
import type { AgentConfig } from "../../kernel/config/agents.ts";
import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Definition } from "../builder/definition.ts";
import type { Builder } from "../builder/feature.ts";
import { noSuchModel, targetFor } from "../models/gateway.ts";
import type { Subject } from "./run-case.ts";

export const versionKeys = {
  version: z.int().positive().optional().describe("Test this stored version. Default: the agent as it runs now."),
  draft: Definition.optional().describe("Test these settings, which are not published."),
  config: z
    .object({ file: z.string().describe("Relative paths, such as skills', start in its folder."), text: z.string() })
    .optional()
    .describe("For the operator: test the agent as this other configuration defines it."),
  judge: z.string().max(200).optional().describe("The model that gives verdicts. Default: the agent's present one."),
};

type Choice = z.output<z.ZodObject<typeof versionKeys>>;

function withAgent(config: Config, name: string, agent: AgentConfig): Config {
  return { ...config, agents: { ...config.agents, [name]: agent } };
}

/** Returns the version of an agent that a call asks to test. The caller must already be known to own the agent. */
export async function subjectOf(
  core: Core,
  builder: Builder,
  caller: Caller,
  name: string,
  { version, draft, config: other, judge }: Choice,
): Promise<Omit<Subject, "signal">> {
  const { current } = core.config;
  const tester = caller.principal;
  if ([version, draft, other].filter((it) => it !== undefined).length > 1)
    throw new WardroomError("INVALID_INPUT", "Give only one of version, draft and config.");
  if (other && tester.kind !== "operator")
    throw new WardroomError("DENIED", "Only the operator can test another configuration, with wardroom eval.");
  if (judge && !targetFor(caller, judge, current)) throw noSuchModel(judge);

  const base = other ? await core.config.preview(other.text, undefined, other.file) : current;
  let agent = agentNamed(base, name);
  if (version && !agent?.stored)
    throw new WardroomError("INVALID_INPUT", `${name} is in the configuration file, and so has no numbered versions.`);
  if (version) agent = await builder.agentOfVersion(name, version);
  if (draft) agent = await builder.agentOfDraft(tester, draft, name);
  if (!agent) throw new WardroomError("NOT_FOUND", `That configuration has no agent named "${name}".`);
  if (agent.stored?.stopped) throw new WardroomError("CONFLICT", `This version cannot run. ${agent.stored.stopped}`);
  if (!agent.model) throw new WardroomError("INVALID_INPUT", `${name} has no model. Only a model agent can be tested.`);

  // Every version has the same judge, so that their verdicts can be compared.
  const model = judge ?? agentNamed(current, name)?.model ?? agent.model;
  const secrets = [...new Set([...current.secrets, ...base.secrets])];
  const config = withAgent({ ...base, secrets }, name, agent);
  return { name, agent, config, tester, judge: { model, config: withAgent(current, name, { ...agent, model }) } };
}
