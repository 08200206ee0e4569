import { appendFileSync } from "node:fs";
import { Option } from "commander";
import { WardroomError } from "../kernel/errors.ts";
import type { ModelOffer } from "../ops/starter/find-models.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { configAt, refuseMisnamed } from "./configuration.ts";
import { beforeEditing, callAsOperator } from "./operator.ts";
import { runningServers } from "./running.ts";
import { askAtTerminal, confirmed, print, tell } from "./terminal.ts";

type InitOptions = CommonOptions & {
  use?: string;
  url?: string;
  model?: string;
  embedding?: "provider" | "local" | "none";
};

export const initCommands: Commands = (program) => {
  command(program, "init", "connect a model, from a key in the environment or a local server")
    .option("--use <name>", "which to use when there are several: anthropic, openai, mistral or ollama")
    .option("--url <url>", "an OpenAI-compatible server to use, including /v1")
    .option("--model <model>", "the provider's name for the model")
    .addOption(
      new Option(
        "--embedding <kind>",
        "how knowledge is searched by meaning; local installs a library with npm",
      ).choices(["provider", "local", "none"]),
    )
    .action(async (options: InitOptions) => {
      const { envFileBeside, readEnvFile } = await import("../kernel/config/variables.ts");
      const { describeContext, findModels, keyVariables } = await import("../ops/starter/find-models.ts");
      const { writeStarter } = await import("../ops/starter/config-file.ts");
      const { connectModel } = await import("../ops/starter/connect-model.ts");
      refuseMisnamed(options.config);
      const saved = readEnvFile(options.config);
      const isOnlyEmbedding = options.embedding === "local" && !options.use && !options.url && !options.model;
      const offer = isOnlyEmbedding
        ? undefined
        : await choose(await findModels({ ...saved, ...process.env }, options.url), options.use);
      if (!offer && !isOnlyEmbedding) {
        const advice = `Set one of ${keyVariables.join(", ")}; or start Ollama with a model pulled; or give --url, including /v1.`;
        throw new WardroomError(
          "NOT_FOUND",
          `Found no model${options.use || options.url ? ` at ${options.use ?? options.url}` : ""}. ${advice}`,
        );
      }
      if (options.embedding === "provider" && !offer?.embedding)
        throw new WardroomError("NOT_FOUND", `Found no embedding model at ${offer?.name}. Use --embedding local.`);

      await beforeEditing(options, "init");
      const running = runningServers(options.data).length > 0;
      if (running && offer?.variable && !saved[offer.variable]) {
        const file = envFileBeside(options.config);
        appendFileSync(file, `\n${offer.variable}=${process.env[offer.variable]}\n`, { mode: 0o600 });
        print(
          `Saved ${offer.variable} in ${file}, so that the running server can read it. Keep that file out of version control.`,
        );
      }
      writeStarter(options.config, process.env);
      if (offer) {
        offer.model.model = options.model ?? offer.model.model;
        const agents = connectModel(options.config, offer).map((agent) => `@${agent}`);
        print(
          `${options.config} now runs ${new Intl.ListFormat("en-GB").format(agents)} on ${offer.model.model} (${offer.foundAt}).`,
        );
        const context = await describeContext(offer);
        if (context) print(context);
      }
      await setUpEmbedding(options, offer);
      await configAt(options);
      if (running) await callAsOperator(options, "configuration_reload");
      print(running ? "The running server has taken the change." : "Start with: wardroom serve");
    });
};

/** Documents go only to the provider that was just chosen, and a setting that is already there stays unless asked. */
async function setUpEmbedding(options: InitOptions, offer: ModelOffer | undefined): Promise<void> {
  const { connectLocalEmbedding, connectProviderEmbedding, hasEmbedding, LOCAL_LIBRARY, LOCAL_MODEL } = await import(
    "../ops/starter/connect-embedding.ts"
  );
  const { config: file, embedding: asked } = options;
  const { database } = await configAt(options);
  if (asked === "none" || (!asked && hasEmbedding(file))) return;
  const byKeywords = "Search in documents goes by keywords. To search by meaning too,";
  if (!asked && database) {
    const kind = offer?.embedding ? "provider" : "local";
    return print(`${byKeywords} install pgvector in PostgreSQL and run: wardroom init --embedding ${kind}`);
  }
  if (offer?.embedding && asked !== "local") {
    connectProviderEmbedding(file, offer);
    return print(
      `Search in documents goes by meaning too. Their text is sent to ${offer.embedding} at ${offer.name}, unless it is restricted.`,
    );
  }
  const question = `No embedding model was found to go with ${offer?.model.model}. Search English documents by meaning with a local one? That installs ${LOCAL_LIBRARY} here with npm, and downloads ${LOCAL_MODEL}.`;
  if (!asked && !(await confirmed(question)))
    return print(`${byKeywords} with a local model, run: wardroom init --embedding local`);
  connectLocalEmbedding(file);
  print(
    `Search in documents goes by meaning too, with ${LOCAL_MODEL}. It is downloaded at its first use, and runs on this machine.`,
  );
  print("It knows only English, so other languages go by keywords. To change it, set knowledge.embedding.local.");
}

async function choose(offers: ModelOffer[], use: string | undefined): Promise<ModelOffer | undefined> {
  if (use || offers.length < 2) return offers.find(({ name }) => name === (use ?? name));
  offers.forEach(({ name, model, foundAt }, index) => void tell(`${index + 1}. ${name}: ${model.model} (${foundAt})`));
  const answer = await askAtTerminal("Which one? [1] ");
  if (answer === undefined) tell("Taking the first. To take another, add --use NAME.");
  return offers[Number(answer || 1) - 1] ?? offers.find(({ name }) => name === answer);
}
