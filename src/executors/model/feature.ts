import { defineFeature } from "../../feature.ts";
import { modelsFeature } from "../../features/models/feature.ts";
import { lazyRunner } from "../../kernel/jobs/executor.ts";
import { attachmentsWriteCapability } from "./attachments-write.ts";
import { modelAgentConfig, modelKind } from "./config.ts";
import { roomsOpenCapability } from "./rooms-open.ts";
import { modelRunner } from "./runner.ts";

/** Agents whose loop Wardroom runs on a language model. */
export const modelAgentsFeature = defineFeature({
  config: modelAgentConfig,
  executor: ({ core, use, briefers }) => ({
    mode: "push",
    kind: modelKind,
    resumable: true,
    ...lazyRunner(async () => modelRunner(core, use(modelsFeature), briefers)),
  }),
  create: ({ core }) => ({ capabilities: [roomsOpenCapability(core), attachmentsWriteCapability(core)] }),
});
