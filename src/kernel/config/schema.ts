import { z } from "zod";
import type { AgentConfig } from "./agents.ts";
import { Budgets } from "./budgets.ts";
import { Ceiling, Handle, HttpUrl, Secret, TimeZone } from "./fields.ts";
import { Limits } from "./limits.ts";
import { permissions } from "./rules.ts";

/** The sender of notices, the holder of the data folder, and words that stand for more than one principal. */
export const reservedHandles = ["wardroom", "operator", "everyone", "untrusted"];

const LISTEN = /^(\[[\da-f:.]+\]|[\w.-]+):(\d{1,5})$/i;

export function parseListen(listen: string): { host: string; port: number } {
  const [, host = "", port] = LISTEN.exec(listen) ?? [];
  return { host: host.replace(/^\[|\]$/g, ""), port: Number(port) };
}

/** Where this machine reaches a listener. */
export function localUrlOf({ host, port }: { host: string; port: number }): string {
  const reachable = /^(0\.0\.0\.0|::)$/.test(host) ? "127.0.0.1" : host;
  return `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}

/** The kernel's own top-level keys, apart from `agents`. */
export const kernelKeys = {
  version: z.literal(1, "must be the number 1").default(1).describe("The version of this file's format."),
  listen: z
    .string("must be HOST:PORT, such as 127.0.0.1:7420")
    .refine((listen) => parseListen(listen).port < 65_536, "must be HOST:PORT, such as 127.0.0.1:7420")
    .default("127.0.0.1:7420")
    .describe("The address and port to listen on. A change needs a restart."),
  publicUrl: HttpUrl.optional().describe("The address that people use, when it is not the listening one."),
  database: Secret.regex(/^postgres(ql)?:\/\//, "must be a postgres:// address; leave it out for SQLite")
    .meta({ secret: true })
    .optional()
    .describe(
      "A PostgreSQL address. Default: SQLite, in the data folder. A change needs a restart, unless it is to the user or password alone.",
    ),
  directDatabase: Secret.regex(/^postgres(ql)?:\/\//, "must be a postgres:// address")
    .meta({ secret: true })
    .optional()
    .describe(
      "PostgreSQL's own address, when `database` is that of a pooler in transaction mode. Each server keeps two connections to it. A change needs a restart, unless it is to the user or password alone.",
    ),
  bus: Secret.refine((url) => /^(nats|tls):\/\/./.test(url) && URL.canParse(url), "must be a nats:// or tls:// address")
    .meta({ secret: true })
    .optional()
    .describe(
      "A NATS address, by which replicas wake each other. Default: PostgreSQL's NOTIFY. A change needs a restart.",
    ),
  secret: Secret.min(32, "must be at least 32 characters")
    .meta({ secret: true })
    .optional()
    .describe(
      "The root secret, which seals all keys, for replicas that share no data folder. Default: secret.key in the data folder.",
    ),
  previousSecret: Secret.optional().describe("The root secret before this one, until `wardroom keys rotate` has run."),
  firstAdmin: Handle.refine((name) => !reservedHandles.includes(name), "is a reserved name: choose another")
    .optional()
    .describe(
      "Until someone has signed in, `serve` makes this admin and an open room that new people join, and prints a login link. A service, or a server that other machines can reach, prints it only to a terminal.",
    ),
  timezone: TimeZone.optional().describe(
    "The time zone of budgets, usage reports and people who have set none. Default: the server's.",
  ),
  people: z
    .strictObject({
      ...permissions,
      ceiling: Ceiling.describe("The highest classification that a model token may read."),
    })
    .prefault({})
    .describe("The tools and models that people may use themselves."),
  budgets: Budgets,
  limits: Limits,
};

/** Each feature adds the schemas of its top-level keys to this interface, in its own folder. */
// biome-ignore lint/suspicious/noEmptyInterface: Features extend it.
export interface FeatureKeys {}

export type TopLevelKeys = typeof kernelKeys & { [Key in keyof FeatureKeys]: FeatureKeys[Key] };

export type Settings = z.output<z.ZodObject<TopLevelKeys>> & { agents: Record<string, AgentConfig> };

export function checkKernelSettings(settings: Settings, context: z.RefinementCtx): void {
  if (settings.bus && !settings.database) {
    context.addIssue({ code: "custom", path: ["bus"], message: "needs a database: SQLite has only one server" });
  }
  if (settings.directDatabase && !settings.database) {
    context.addIssue({ code: "custom", path: ["directDatabase"], message: "needs a database: the pooler's address" });
  }
  for (const handle of Object.keys(settings.agents).filter((it) => reservedHandles.includes(it))) {
    context.addIssue({ code: "custom", path: ["agents", handle], message: "is a reserved name: choose another" });
  }
}

export interface Config extends Settings {
  /** The configuration file. Paths in it are relative to `directory`. */
  file: string;
  directory: string;
  /** Values that must never reach a log, a room or a model. */
  secrets: string[];
  /** The files that values were read from. */
  secretFiles: string[];
}

const handleLists = new WeakMap<Config, string[]>();

/** There can be thousands of agents, so the list is made once for each configuration. */
export function agentHandles(config: Config): string[] {
  const handles = handleLists.get(config) ?? Object.keys(config.agents);
  handleLists.set(config, handles);
  return handles;
}

/** Returns an agent's description for another agent's prompt, which may hold only text that an admin stands behind. */
export function approvedDescription(config: Config, handle: string): string {
  const agent = agentNamed(config, handle);
  return (!agent?.stored?.editors.length && agent?.description) || "";
}

export function agentNamed(config: Config, handle: string): Settings["agents"][string] | undefined {
  return Object.hasOwn(config.agents, handle) ? config.agents[handle] : undefined;
}
