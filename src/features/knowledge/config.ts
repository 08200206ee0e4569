import { z } from "zod";
import {
  AllowHttp,
  Classification,
  encrypted,
  Handle,
  HttpUrl,
  limit,
  Party,
  Secret,
} from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { suggest } from "../../kernel/config/suggest.ts";
import { isAmong, isLocalPerson, type Principal } from "../../kernel/identity/principals.ts";
import { type ModelConfig, modelNamed } from "../models/config.ts";
import { toolSecrets } from "../tools/config.ts";

/** The first part of the name of each page of Wardroom's own manual. */
export const MANUAL = "wardroom";

/** Who may read a source, and whether its words may steer an agent. */
export const AccessTerms = z.strictObject({
  classification: Classification.describe("It reaches no room, agent or model with a lower ceiling."),
  readers: z
    .array(Party)
    .min(1, "is empty: name a person, group:NAME, a partner or everyone")
    .max(200)
    .describe("Handles, group:NAME, Matrix ids, or everyone: all local people, and at partner or public anyone."),
  trusted: z.boolean().default(false).describe("A job that reads it does not count as having read untrusted words."),
});
export type AccessTerms = z.output<typeof AccessTerms>;

const Embedding = z
  .strictObject({
    model: z.string().min(1).optional().describe("A name from models. It gets no text above its ceiling."),
    local: z
      .string()
      .min(1)
      .optional()
      .describe("A model to run on this machine, such as Xenova/all-MiniLM-L6-v2. Needs @huggingface/transformers."),
  })
  .refine(({ model, local }) => !model !== !local, "needs either model or local");
export type Embedding = z.output<typeof Embedding>;

const OriginName = Handle.refine((name) => name !== MANUAL, "is a reserved name: choose another");

const SyncedTerms = AccessTerms.extend({
  subfolders: z
    .record(
      z.string().min(1),
      z.strictObject({
        classification: Classification.optional().describe("Default: that of the folder above."),
        readers: AccessTerms.shape.readers.optional().describe("They replace the readers of the folder above."),
        trusted: z.boolean().optional().describe("Default: as for the folder above."),
      }),
    )
    .default({})
    .describe("Other access settings for subfolders or files, by their path. The deepest applies."),
});

const Address = HttpUrl.refine(
  (url) => !/^[^/]*\/\/[^/]*@/.test(url),
  "holds a user name or password: give those in the keys beside it",
);

const Folder = SyncedTerms.extend({ path: z.string().min(1).describe("The folder. Its subfolders are read too.") });
export type FolderConfig = z.output<typeof Folder>;

const Repository = SyncedTerms.extend({
  url: Address.describe("Its https address for cloning. Nothing else is fetched."),
  allowHttp: AllowHttp,
  branch: z.string().min(1).optional().describe("A branch or a tag. Default: the repository's default branch."),
  path: z.string().default("").describe("Read only this folder of it."),
  token: Secret.optional().describe("A token or password that may read it."),
  username: z.string().min(1).default("x-access-token").describe("The user name that goes with the token."),
  syncMinutes: limit(5, "How often it is checked for a new commit."),
}).superRefine(encrypted("url"));
export type RepositoryConfig = z.output<typeof Repository>;

const Website = SyncedTerms.extend({
  url: Address.describe("A sitemap, or a page whose links are followed within its folder. Nothing else is fetched."),
  allowHttp: AllowHttp,
  headers: z.record(z.string(), z.string()).default({}).describe("Headers for each request, such as Authorization."),
  robots: z.boolean().default(true).describe("Obey robots.txt, noindex and nofollow."),
  maxPages: limit(10_000, "The most addresses that are fetched."),
  similarPages: limit(
    200,
    "The most pages that lead to each other and differ only in the numbers or query of their address.",
  ),
  syncMinutes: limit(360, "How often it is fetched again."),
}).superRefine(encrypted("url"));
export type WebsiteConfig = z.output<typeof Website>;

export const Knowledge = z
  .strictObject({
    folders: z
      .record(OriginName, Folder)
      .default({})
      .describe("Folders that stay in sync, by name. Each file becomes the source NAME/PATH."),
    repositories: z.record(OriginName, Repository).default({}).describe("Git repositories that stay in sync, by name."),
    websites: z.record(OriginName, Website).default({}).describe("Websites and sitemaps that stay in sync, by name."),
    uploaders: z
      .array(Party)
      .default([])
      .describe("Who may upload documents besides admins: handles, group:NAME or everyone."),
    manual: z
      .boolean()
      .default(false)
      .describe("A search that sets manual finds Wardroom's own manual, which is public and trusted."),
    embedding: Embedding.optional().describe("Ranks by meaning as well as by keywords. Default: keywords alone."),
    scanModel: z
      .string()
      .min(1)
      .optional()
      .describe("A name from models, which reads the scanned pages of PDFs. It gets none above its ceiling."),
    syncSeconds: limit(30, "How often folders are read again, and failed embedding is tried again."),
    fileMegabytes: limit(100, "The largest file, and the most text in one."),
    extractSeconds: limit(120, "How long reading one file may take."),
    extractMegabytes: limit(1024, "How much memory reading one file may take."),
    querySeconds: limit(10, "How long a search waits for the embedding model before it goes by keywords alone."),
  })
  .prefault({})
  .describe("Documents that people and agents can search.");

function checkKnowledge(
  { knowledge, models }: { knowledge: z.output<typeof Knowledge>; models: Record<string, ModelConfig> },
  context: z.RefinementCtx,
): void {
  const taken = new Set<string>();
  for (const section of ["folders", "repositories", "websites"] as const) {
    for (const name of Object.keys(knowledge[section])) {
      const message = "has the name of another folder, repository or website: choose another";
      if (taken.has(name)) context.addIssue({ code: "custom", path: ["knowledge", section, name], message });
      taken.add(name);
    }
  }
  const named = { "embedding.model": knowledge.embedding?.model, scanModel: knowledge.scanModel };
  for (const [key, name] of Object.entries(named)) {
    if (!name || modelNamed(models, name)) continue;
    const message = `names "${name}", which is not under models. ${suggest(name, Object.keys(models))}`;
    context.addIssue({ code: "custom", path: ["knowledge", ...key.split(".")], message });
  }
}

export function mayUpload(principal: Principal, { knowledge: { uploaders } }: Config): boolean {
  return (
    principal.admin || (isLocalPerson(principal) && (uploaders.includes("everyone") || isAmong(principal, uploaders)))
  );
}

export const knowledgeAgentKeys = {
  sources: z
    .array(z.string().min(1).max(500))
    .max(1000)
    .optional()
    .describe(
      "The only knowledge sources that it searches, by name; * matches. Default: all that its audience may read.",
    ),
};

declare module "../../kernel/config/agents.ts" {
  interface FeatureAgentKeys extends Readonly<typeof knowledgeAgentKeys> {}
}

export const knowledgeConfig: ConfigSection = {
  keys: { knowledge: Knowledge },
  agentKeys: knowledgeAgentKeys,
  refine: checkKnowledge,
  secrets: ({ knowledge }) => toolSecrets(knowledge.websites),
};

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    knowledge: typeof Knowledge;
  }
}
