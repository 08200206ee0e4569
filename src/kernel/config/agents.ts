import { z } from "zod";
import { Budget } from "./budgets.ts";
import { AllowHttp, Ceiling, Handle, Party } from "./fields.ts";
import { permissions } from "./rules.ts";

/** What the kernel knows of a kind of agent. The feature that has the kind's executor declares it. */
export interface AgentKind {
  name: string;
  /** The key that makes an agent this kind. The one kind without a key is for the agents that have none of the keys. */
  key?: string;
  /** All that such an agent reads and does passes the gate, because it has no code or memory of its own. */
  insideGate?: boolean;
  /** Its executor can make a job wait for the answer to `agents_ask`. */
  delegates?: boolean;
  /** Nobody may ask such an agent unless its `askers` lists them. */
  needsAskers?: boolean;
}

/** The keys that the kernel reads on every agent. */
export const kernelAgentKeys = {
  description: z.string().max(200).optional().describe("One line that people see when they mention it."),
  owners: z.array(Handle).optional().describe("The people who look after it, by handle."),
  allowHttp: AllowHttp,
  ...permissions,
  askers: z
    .array(Party)
    .optional()
    .describe(
      "Who may give it work: handles, group:NAME or Matrix ids. Default: local people, but nobody for an acp agent.",
    ),
  trusted: z.boolean().default(false).describe("For an agent that runs elsewhere: its words are not untrusted."),
  ceiling: Ceiling,
  budget: Budget.optional().describe("What it may spend on models."),
};

/** Each feature adds the schemas of its keys on an agent to this interface, in its own folder. */
// biome-ignore lint/suspicious/noEmptyInterface: Features extend it.
export interface FeatureAgentKeys {}

export type AgentKeys = typeof kernelAgentKeys & { [Key in keyof FeatureAgentKeys]: FeatureAgentKeys[Key] };
export type AgentConfig = z.output<z.ZodObject<AgentKeys>> & { kind: AgentKind; stored?: StoredAgentFacts };

/** What the kernel knows of an agent that was made in the app, and not in the file. */
export interface StoredAgentFacts {
  version: number;
  /** The people whose words are in this version. It is empty once an admin has approved the version. */
  editors: string[];
  /** The owners who may allow its calls always. */
  allowsAlways: string[];
  /** Why it takes no work. It then has no model, no rules and no askers. */
  stopped?: string | undefined;
  /** It is one person's unpublished draft, which nobody else sees. */
  isDraft: boolean;
}

/** Returns the kinds whose keys an agent has or, if it has none, the kind that has no key. */
export function kindsOf(agent: object, kinds: AgentKind[]): AgentKind[] {
  const keyed = kinds.filter(({ key }) => key && (agent as Record<string, unknown>)[key]);
  return keyed.length > 0 ? keyed : kinds.filter(({ key }) => !key);
}
