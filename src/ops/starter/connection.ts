import { z } from "zod";
import { HttpUrl } from "../../kernel/config/fields.ts";

/** These values are written to the configuration file, where `${NAME}` would be replaced by a secret. */
const NO_VARIABLE = [/^[^$\p{Cc}]*$/u, "must be one line, without $"] as const;

/** What an admin enters to connect a model. */
export const Connection = z.object({
  provider: z
    .enum(["anthropic", "openai", "mistral", "compatible"])
    .describe("compatible is any OpenAI-compatible server."),
  model: z
    .string()
    .trim()
    .min(1)
    .max(200)
    .regex(...NO_VARIABLE)
    .describe("The provider's name for the model."),
  baseUrl: HttpUrl.max(500)
    .regex(...NO_VARIABLE)
    .optional()
    .describe("Its address, including /v1. Needed for compatible."),
  apiKey: z
    .string()
    .trim()
    .regex(/^[\w.~+/=:-]{1,1000}$/, "must be the key alone, with no spaces or quotes")
    .optional()
    .describe("It is saved in .env, and no call returns it."),
});
export type Connection = z.output<typeof Connection>;
