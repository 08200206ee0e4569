import { z } from "zod";
import { AllowHttp, Ceiling, encrypted, HttpUrl, matches, Secret } from "./fields.ts";

export const Model = z
  .strictObject({
    provider: z.enum(["openai", "anthropic", "scripted"]).describe("openai is any OpenAI-compatible server."),
    baseUrl: HttpUrl.optional().describe("The provider's address, including /v1."),
    allowHttp: AllowHttp,
    apiKey: Secret.optional().describe("The provider's key. None is read from the environment unless named here."),
    model: z.string().min(1).optional().describe("The provider's name for the model."),
    ceiling: Ceiling,
  })
  .superRefine(encrypted("baseUrl"));
export type ModelConfig = z.output<typeof Model>;

export const Models = z.record(z.string().min(1), Model).default({}).describe("Models, by the name that callers use.");

/** An exact name wins over a pattern. */
export function modelNamed(models: Record<string, ModelConfig>, name: string): ModelConfig | undefined {
  if (Object.hasOwn(models, name)) return models[name];
  return Object.entries(models).find(([pattern]) => matches(pattern, name))?.[1];
}
