import { existsSync } from "node:fs";
import { z } from "zod";
import { openWardroom } from "../../app.ts";
import { requireConfig } from "../../cli/configuration.ts";
import { announce } from "../../cli/running.ts";
import type * as functions from "../../executors/function/job.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import { OPERATOR } from "../../kernel/identity/principals.ts";
import type { Opened } from "../../lifecycle.ts";
import { stageNamed } from "../../ops/environments/chain.ts";
import type { Calls } from "../client/calls.ts";
import { createSession, type Session } from "../client/session.ts";
import type { CallsOf, CapabilityDefinition } from "./capability.ts";
import {
  AnyFunction,
  checkOptions,
  Definitions,
  nameClashes,
  throwProblems,
  toCapability,
} from "./host-capabilities.ts";
import type { agent, topLevel } from "./settings.ts";
import { inProcessTransport } from "./transport.ts";

/** One job, as the function that does it sees it. After an approval, an answer or a restart the function starts again. */
export type AgentJob<Known = Calls> = functions.AgentJob<Known>;

/** An agent written as a function. What it returns is its reply. */
export type AgentFunction<Known = Calls> = functions.AgentFunction<Known>;

/** What `wardroom.yaml` holds, as an object. */
export type Settings = typeof topLevel & { agents?: Record<string, typeof agent> };

export interface WardroomOptions<Own extends readonly CapabilityDefinition[] = []> {
  /** The configuration file, or the settings themselves. Default: `wardroom.yaml`, if there is one. */
  config?: string | Settings;
  /** The data folder. Default: `.wardroom`. */
  data?: string;
  /** As `--env`. It needs a configuration file. */
  environment?: string;
  capabilities?: Own;
  /** Agents as functions, by handle. Their rules are under the same handles in the configuration. */
  agents?: Record<string, AgentFunction<Calls & CallsOf<Own>>>;
  /** Also open the port, for the web app, the HTTP API and the `wardroom` command. Default: false. */
  serve?: boolean;
  /** Where `${NAME}` is read. Default: `process.env`. */
  variables?: Record<string, string | undefined>;
  /** Takes the log's lines. Default: standard error. */
  log?: { write(line: string): unknown };
}

/** A running Wardroom. Its own `call`, `ask` and `events` act as the operator. */
export interface Wardroom<Known = Calls> extends Session<Known> {
  /** Acts as a person, or as an agent that connects by itself. Your program vouches for who that is. */
  as(handle: string): Session<Known>;
  /** With `serve`, the local address. */
  url: string | undefined;
  /** Refuses new calls, lets running jobs finish, and closes the store. */
  close(): Promise<void>;
}

const Options = z.strictObject({
  config: z.union([z.string(), z.looseObject({})]).optional(),
  data: z.string().optional(),
  environment: z.string().optional(),
  capabilities: Definitions.optional(),
  agents: z.record(z.string(), AnyFunction).optional(),
  serve: z.boolean().optional(),
  variables: z.unknown().optional(),
  log: z.looseObject({ write: AnyFunction }).optional(),
});

/** Runs Wardroom in this process until `close`. */
export async function createWardroom<const Own extends readonly CapabilityDefinition[] = []>(
  options: WardroomOptions<Own> = {},
): Promise<Wardroom<Calls & CallsOf<Own>>> {
  checkOptions(Options, options);
  const { capabilities: definitions = [], variables: env, log } = options;
  const capabilities = definitions.map(toCapability);
  const agents = options.agents as Record<string, functions.AgentFunction> | undefined;
  const opened = await openWardroom({ ...resolvePaths(options), agents, env, log, serves: true });
  const { config, catalog, identity, data } = opened.core;
  const closing = new AbortController();
  let url: string | undefined;
  let retract = (): void => {};
  const close = (): Promise<void> => {
    closing.abort();
    return opened.close().finally(retract);
  };
  try {
    throwProblems(nameClashes(definitions, config.current));
    config.checks.push((next) => nameClashes(definitions, next));
    catalog.add(capabilities);
    if (options.serve) {
      url = await opened.serve();
      retract = announce(data, url, identity.operatorToken);
    } else await opened.start();
  } catch (error) {
    await close();
    throw error;
  }

  const sessionOf = (findCaller: () => Promise<Caller>) =>
    createSession<Calls & CallsOf<Own>>(inProcessTransport(opened, findCaller, closing.signal));
  return {
    ...sessionOf(async () => ({ principal: OPERATOR, via: "operator" })),
    as: (handle) => sessionOf(() => callerNamed(opened, handle)),
    url,
    close,
  };
}

function resolvePaths({
  config,
  data = ".wardroom",
  environment,
}: Pick<WardroomOptions, "config" | "data" | "environment">) {
  if (environment === undefined) {
    if (typeof config === "string" && !existsSync(config))
      throw new WardroomError("NOT_FOUND", `There is no ${config}. Name another file as config, or give the settings.`);
    return { config, data };
  }
  if (typeof config === "object") throw new WardroomError("INVALID_INPUT", "environment needs a file as config.");
  const stage = stageNamed(environment, { config: config ?? "wardroom.yaml", data });
  requireConfig({ config: stage.config, stage });
  return { config: stage.config, data: stage.data, stage };
}

/** The caller is looked up at each call, so that disabling someone takes effect at once. */
async function callerNamed({ core }: Opened, handle: string): Promise<Caller> {
  const principal = await core.identity.principal(handle);
  if (principal?.kind === "person" || principal?.kind === "agent") return { principal, via: "api" };
  throw new WardroomError(
    "UNAUTHENTICATED",
    `There is no person or agent named "${handle}". Add a person with users_add.`,
  );
}
