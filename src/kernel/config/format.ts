import { z } from "zod";
import type { Channel } from "../channels/channel.ts";
import { type AgentConfig, type AgentKind, kernelAgentKeys, kindsOf } from "./agents.ts";
import { Handle } from "./fields.ts";
import type { Problem } from "./problems.ts";
import { type Config, checkKernelSettings, kernelKeys, type Settings } from "./schema.ts";
import { secretsIn } from "./secrets.ts";
import { kernelWarnings } from "./warnings.ts";

/** A check that needs more than the file, such as the price list. */
export type ConfigCheck = (config: Config) => Problem[] | Promise<Problem[]>;

/** What one feature adds to the configuration. It adds the types to `FeatureKeys` and `FeatureAgentKeys` itself. */
export interface ConfigSection {
  /** Its top-level keys. */
  keys?: z.ZodRawShape;
  /** Its keys on each agent. */
  agentKeys?: z.ZodRawShape;
  /** The kind of agent that its executor runs. */
  agentKind?: AgentKind;
  /** Rewrites another spelling of its settings as the usual one, before anything is refined. */
  normalize?(settings: Settings): Settings;
  /** Checks what must hold between its keys and others. */
  refine?(settings: Settings, context: z.RefinementCtx, reservedPrefixes: string[]): void;
  refineAgent?(agent: AgentConfig, context: z.RefinementCtx): void;
  check?: ConfigCheck;
  /** Returns the secrets that no `Secret` field marks. `variables` holds the value of each `${NAME}` in the file. */
  secrets?(settings: Settings, variables: Map<string, string>): string[];
  /** Returns the private key files that its settings name, which the sandbox hides from child processes. */
  keyFiles?(settings: Settings): (string | undefined)[];
  /** Returns a sentence for each setting that is valid but unlikely to do what was meant. */
  warnings?(config: Config): string[];
  /** Returns the settings that are read only when the server starts, by path. */
  readAtStart?(config: Config): Record<string, string | undefined>;
}

/** The whole format of wardroom.yaml: the kernel's keys and every feature's. */
export interface ConfigFormat {
  schema: z.ZodType<Settings>;
  agent: z.ZodType<AgentConfig>;
  checks: ConfigCheck[];
  channels: Channel[];
  /** The first words of Wardroom's own capabilities. */
  ownPrefixes: string[];
  /** Those of them that no tool server or host program may use. */
  reservedPrefixes: string[];
  secretsOf(settings: Settings, variables: Map<string, string>): string[];
  keyFilesOf(settings: Settings): string[];
  warningsOf(config: Config): string[];
  readAtStart(config: Config): Record<string, string | undefined>;
}

const KERNEL_PREFIXES = ["rooms", "jobs", "approvals", "attachments", "audit", "pauses", "presence"];

export function configFormatOf(
  features: { config?: ConfigSection; channel?: Channel; prefixes?: string[]; sharedPrefixes?: string[] }[],
): ConfigFormat {
  const sections = features.flatMap((it) => it.config ?? []);
  const channels = features.flatMap((it) => it.channel ?? []);
  const reservedPrefixes = [...KERNEL_PREFIXES, ...features.flatMap((it) => it.prefixes ?? [])];
  const kinds = sections.flatMap((it) => it.agentKind ?? []);
  const agent = objectWith<AgentConfig>(kernelAgentKeys, ...sections.map((it) => it.agentKeys))
    .superRefine((value, context) => {
      for (const section of sections) section.refineAgent?.(value, context);
      const [first, second] = kindsOf(value, kinds);
      if (second?.key)
        context.addIssue({
          code: "custom",
          path: [second.key],
          message: `cannot stand beside ${first?.key}: keep one of them`,
        });
    })
    .overwrite((value) => ({ ...value, kind: kindsOf(value, kinds)[0] as AgentKind }));
  const agents = z.record(Handle, agent).default({}).describe("Agents, by handle.");
  const schema = objectWith<Settings>(kernelKeys, { agents }, ...sections.map((it) => it.keys))
    .overwrite((value) => sections.reduce((settings, it) => it.normalize?.(settings) ?? settings, value))
    .superRefine((value, context) => {
      for (const section of sections) section.refine?.(value, context, reservedPrefixes);
      checkKernelSettings(value, context);
    });
  return {
    schema,
    agent,
    channels,
    ownPrefixes: [...reservedPrefixes, ...features.flatMap((it) => it.sharedPrefixes ?? [])],
    reservedPrefixes,
    checks: sections.flatMap((it) => it.check ?? []),
    secretsOf: (settings, variables) => [
      ...secretsIn(schema, settings),
      ...sections.flatMap((it) => it.secrets?.(settings, variables) ?? []),
    ],
    keyFilesOf: (settings) =>
      sections.flatMap((it) => it.keyFiles?.(settings) ?? []).filter((file) => file !== undefined),
    warningsOf: (config) => [...kernelWarnings(config), ...sections.flatMap((it) => it.warnings?.(config) ?? [])],
    readAtStart: (config) => Object.assign({}, ...sections.map((it) => it.readAtStart?.(config))),
  };
}

function objectWith<Output>(...shapes: (z.ZodRawShape | undefined)[]): z.ZodType<Output> {
  return z.strictObject(Object.assign({}, ...shapes)) as z.ZodType as z.ZodType<Output>;
}
