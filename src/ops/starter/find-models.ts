import { z } from "zod";
import { Model } from "../../features/models/config.ts";
import { targetNamed } from "../../features/models/providers/routes.ts";
import { servedContextOf, smallContextAdvice } from "../../features/models/providers/served-context.ts";
import { isLoopback } from "../../kernel/config/fields.ts";
import type { Environment } from "../../kernel/config/load.ts";
import { fetchOutside } from "../../kernel/outbound/fetch.ts";

/** A model that `wardroom init` can connect. */
export interface ModelOffer {
  name: string;
  foundAt: string;
  /** The entry for the configuration. It names a key's variable, never the key. */
  model: { provider: string; model: string; baseUrl?: string; allowHttp?: true; apiKey?: string };
  variable?: string;
  /** The same provider's embedding model, if it has one. */
  embedding?: string | undefined;
}

export const keyedProviders: {
  provider: string;
  title: string;
  variable: string;
  model: string;
  embedding?: string;
}[] = [
  { provider: "anthropic", title: "Anthropic", variable: "ANTHROPIC_API_KEY", model: "claude-sonnet-5-5" },
  {
    provider: "openai",
    title: "OpenAI",
    variable: "OPENAI_API_KEY",
    model: "gpt-5.4-mini",
    embedding: "text-embedding-3-small",
  },
  {
    provider: "mistral",
    title: "Mistral",
    variable: "MISTRAL_API_KEY",
    model: "mistral-medium-latest",
    embedding: "mistral-embed",
  },
];

export const keyVariables = keyedProviders.map(({ variable }) => variable);

/** A list of models does not say which of them embed, so their names must. */
export const EMBEDDING_NAME = /embed|minilm|bge-/i;

const Listed = z.object({ data: z.array(z.object({ id: z.string() })) });

/**
 * Finds models to connect. It only checks which keys are set, and sends none. `url` is an OpenAI-compatible server to
 * ask in place of Ollama.
 */
export async function findModels(env: Environment, url?: string): Promise<ModelOffer[]> {
  if (url) return servedAt("local", url.replace(/\/+$/, ""));
  const offers = keyedProviders
    .filter(({ variable }) => env[variable])
    .map(({ provider, variable, model, embedding }) => ({
      embedding,
      name: provider,
      foundAt: variable,
      variable,
      model: { provider, model, apiKey: `\${${variable}}` },
    }));
  return [...offers, ...(await servedAt("ollama", `${ollamaAddress(env.OLLAMA_HOST)}/v1`))];
}

/**
 * Returns a sentence about the context that a local server gives the model. The size is not written to the
 * configuration: Wardroom asks the server as it runs, and so follows when the operator raises it.
 */
export async function describeContext({ model }: ModelOffer): Promise<string | undefined> {
  if (!model.baseUrl) return undefined;
  const served = await servedContextOf(targetNamed(model.model, Model.parse(model))).catch(() => {});
  if (!served)
    return `The server does not say how large the context of ${model.model} is. Set the model's contextTokens.`;
  return smallContextAdvice(model.model, served) ?? `${model.model} has a context of ${served.tokens} tokens.`;
}

/** As Ollama reads it, `OLLAMA_HOST` may be quoted, lack its scheme, host or port, and be the address that it binds. */
function ollamaAddress(setting = ""): string {
  const address = setting
    .replace(/["'\s]/g, "")
    .replace(/\/+$/, "")
    .replace(/(?<=^|\/\/)(0\.0\.0\.0|\[::\]|::$|)(?=:\d+$|$)/, "127.0.0.1");
  return address.includes("://") ? address : `http://${address}${/:\d+$/.test(address) ? "" : ":11434"}`;
}

async function servedAt(name: string, baseUrl: string): Promise<ModelOffer[]> {
  try {
    const response = await fetchOutside(`${baseUrl}/models`, { signal: AbortSignal.timeout(2000), redirect: "error" });
    const ids = Listed.parse(await response.json()).data.map(({ id }) => id);
    const model = ids.find((id) => !EMBEDDING_NAME.test(id));
    const embedding = ids.find((id) => EMBEDDING_NAME.test(id) && !/rerank/i.test(id));
    const plain = baseUrl.startsWith("http:") && !isLoopback(new URL(baseUrl).hostname);
    return model
      ? [
          {
            name,
            foundAt: baseUrl,
            embedding,
            model: { provider: "openai", baseUrl, ...(plain && { allowHttp: true }), model },
          },
        ]
      : [];
  } catch {
    return [];
  }
}
