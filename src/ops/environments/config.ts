import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";

export const Chain = z
  .array(Handle)
  .max(20)
  .refine((names) => new Set(names).size === names.length, "must not name an environment twice")
  .default(["staging", "production"])
  .describe("The names that --env takes, in the order of promotion. The first is promoted from this file.");

/** Top-level keys. */
const environmentSettings = { environments: Chain };

/** The keys that each environment has its own values for. A promotion neither copies nor replaces them. */
export const perEnvironmentKeys = [
  "listen",
  "publicUrl",
  "tls",
  "publishing",
  "database",
  "directDatabase",
  "secret",
  "previousSecret",
  "bus",
  "matrix",
  "slack",
  "push",
  "metrics",
  "environments",
];

export const environmentsConfig: ConfigSection = { keys: environmentSettings };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys extends Readonly<typeof environmentSettings> {}
}
