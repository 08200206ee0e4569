import { accessSync, appendFileSync, chmodSync, constants, existsSync, writeFileSync } from "node:fs";
import { Model } from "../../features/models/config.ts";
import { capFieldOf, providerOperationFor, route, targetNamed } from "../../features/models/providers/routes.ts";
import { isLoopback } from "../../kernel/config/fields.ts";
import { readText } from "../../kernel/config/files.ts";
import { envFileBeside } from "../../kernel/config/variables.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { statusAt } from "../doctor/probe.ts";
import { connectModel } from "./connect-model.ts";
import type { Connection } from "./connection.ts";
import { keyedProviders, type ModelOffer } from "./find-models.ts";

/** It is not the provider's usual name, because a variable of the process would win over the one in `.env`. */
const KEY_VARIABLE = "WARDROOM_MODEL_KEY";
/** A local server may first have to load the model. */
const TRIAL_SECONDS = 50;
const ASK_OPERATOR = "The operator can connect a model with: wardroom init";

const providers = [
  ...keyedProviders.map(({ provider, title, model }) => ({ provider, title, model })),
  { provider: "compatible", title: "Ollama, or another OpenAI-compatible server" },
];

const connecting = new WeakSet<Core>();

function isScripted({ config }: Core): boolean {
  const models = Object.values(config.current.models);
  return models.length > 0 && models.every(({ provider }) => provider === "scripted");
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function obstacleOf(core: Core): string | undefined {
  const { file, directory, database } = core.config.current;
  if (!isScripted(core)) return "A model is connected already. The operator changes it in the configuration.";
  if (database) return `Each of several servers has its own configuration file. ${ASK_OPERATOR}`;
  const envFile = envFileBeside(file);
  const mayWrite = core.config.isFromFile && isWritable(file) && isWritable(existsSync(envFile) ? envFile : directory);
  return mayWrite ? undefined : `The server may not change its configuration. ${ASK_OPERATOR}`;
}

export function describeSetup(core: Core): { scripted: boolean; obstacle?: string; providers: typeof providers } {
  const obstacle = obstacleOf(core);
  return { scripted: isScripted(core), providers, ...(obstacle && { obstacle }) };
}

/** Tries the model, and then writes it to the configuration. If anything fails, both files stay as they were. */
export async function connectFirstModel(core: Core, connection: Connection): Promise<{ agents: string[] }> {
  const obstacle = connecting.has(core) ? "A model is being connected just now." : obstacleOf(core);
  if (obstacle) throw new WardroomError("CONFLICT", obstacle);
  const entry = entryOf(connection);
  connecting.add(core);
  try {
    await tryModel(core, { ...entry, apiKey: connection.apiKey });
    return { agents: await save(core, entry, connection.apiKey) };
  } finally {
    connecting.delete(core);
  }
}

function refuse(message: string): never {
  throw new WardroomError("INVALID_INPUT", message);
}

function entryOf({ provider, model, baseUrl, apiKey }: Connection): ModelOffer["model"] {
  if (provider === "compatible" && !baseUrl) refuse("baseUrl is required for a compatible server.");
  if (provider !== "compatible" && !apiKey) refuse(`apiKey is required for ${provider}.`);
  const address = baseUrl ? new URL(baseUrl) : undefined;
  if (address?.username || address?.password) refuse("baseUrl holds a user name or password. Give the key as apiKey.");
  if (address?.protocol === "http:" && !isLoopback(address.hostname))
    refuse("baseUrl uses plain http beyond this machine. Use https, or have the operator run: wardroom init --url URL");
  return {
    provider: provider === "compatible" ? "openai" : provider,
    model,
    ...(baseUrl && { baseUrl }),
    ...(apiKey && { apiKey: `\${${KEY_VARIABLE}}` }),
  };
}

/** Makes one call of a few tokens. Only that shows that both the key and the name work, and the app cannot fix them later. */
async function tryModel({ clock }: Core, settings: object): Promise<void> {
  const model = Model.parse(settings);
  const target = targetNamed("main", model);
  const operation = providerOperationFor(target, "chat", true);
  const request =
    operation === "responses" ? { input: "Hi", store: false } : { messages: [{ role: "user", content: "Hi" }] };
  const body = { ...request, [capFieldOf(model, operation)]: 16 };
  const { origin, path, headers } = route(target, operation, body, {});
  const status = await statusAt(clock, origin + path, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
    seconds: TRIAL_SECONDS,
  });
  if (status === 200) return;
  if (typeof status === "string") refuse(`The provider cannot be reached (${status}). Check its address.`);
  if (status === 401 || status === 403) refuse("The provider refuses this key.");
  if (status === 402 || status === 429) refuse("The provider says that this key is over its limit, or has no credit.");
  refuse(`The provider answered HTTP ${status}. Check the model's name, the address, and that the account has credit.`);
}

async function save({ config }: Core, model: ModelOffer["model"], apiKey: string | undefined): Promise<string[]> {
  const { file } = config.current;
  const envFile = envFileBeside(file);
  const before = (apiKey ? [file, envFile] : [file]).map((path) => [path, readText(path)] as const);
  try {
    if (apiKey) {
      appendFileSync(envFile, "", { mode: 0o600 });
      chmodSync(envFile, 0o600);
      appendFileSync(envFile, `\n${KEY_VARIABLE}=${apiKey}\n`);
    }
    const agents = connectModel(file, { name: model.provider, foundAt: "the app", model });
    await config.reload(({ models }) => {
      // Otherwise a key of the operator's would be sent to the address that the admin chose.
      if (Object.values(models).every((it) => it.provider === "scripted" || it.apiKey === apiKey)) return true;
      throw new WardroomError("CONFLICT", `The server's environment already sets ${KEY_VARIABLE}. ${ASK_OPERATOR}`);
    });
    return agents;
  } catch (error) {
    for (const [path, text] of before) if (readText(path) !== text) writeFileSync(path, text);
    throw error;
  }
}
