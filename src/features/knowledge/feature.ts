import { setMaxListeners } from "node:events";
import { defineFeature } from "../../feature.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Service } from "../../kernel/service.ts";
import { refuseOlderServers } from "../../kernel/store/schema/older-servers.ts";
import { modelsFeature } from "../models/feature.ts";
import type { Models } from "../models/models.ts";
import { browseCapability } from "./browse.ts";
import { adminCapabilities, searchCapabilities } from "./capabilities.ts";
import { knowledgeConfig } from "./config.ts";
import { createEmbedders } from "./embedder.ts";
import { createFileReader } from "./file-reader.ts";
import { createIngest } from "./ingest.ts";
import { labelReader } from "./labels.ts";
import { createMaintenance } from "./maintenance.ts";
import { recheckSources } from "./recheck.ts";
import { createReembedder } from "./reembedding.ts";
import { createSearch } from "./search.ts";
import { sourceRestoreSteps } from "./sources.ts";
import { createSync } from "./sync/sync.ts";
import { knowledgeTables, manualColumn, searchIndexTables, sourcePathColumn, staleEditions } from "./tables.ts";
import { uploadCapabilities } from "./uploads.ts";

/** Documents that people and agents search. */
export const knowledgeFeature = defineFeature({
  prefixes: ["knowledge", "manual"],
  config: knowledgeConfig,
  migrations: {
    1: [knowledgeTables],
    2: [
      sourcePathColumn,
      manualColumn,
      searchIndexTables,
      refuseOlderServers("knowledge_sources"),
      { rows: staleEditions },
    ],
  },
  recheckSources,
  afterRestore: sourceRestoreSteps,
  create: ({ core, use }) => createKnowledge(core, use(modelsFeature)),
  routes: async () => ({ doors: [(await import("./routes.ts")).uploadDoor] }),
});

function createKnowledge(core: Core, models: Models) {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const labels = labelReader(core.store);
  const embedders = createEmbedders(core, models);
  const files = createFileReader(core, models);
  const ingest = createIngest(core, embedders);
  const origins = createSync({ core, ingest, files }, stop.signal);
  const search = createSearch(core, embedders, labels, stop.signal);
  const maintenance = createMaintenance(
    core,
    { origins, reembed: createReembedder(core, embedders, labels), loadIndex: search.loadIndex },
    stop,
  );
  const parts = { labels, files, ingest, maintenance, search };
  return {
    capabilities: [
      ...searchCapabilities(core, parts),
      browseCapability(core, labels),
      ...adminCapabilities(core, parts),
      ...uploadCapabilities(core, parts, stop.signal),
    ],
    start: maintenance.start,
    async close() {
      await maintenance.close();
      files.close();
      embedders.close();
    },
  } satisfies Service;
}
