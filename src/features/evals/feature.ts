import { defineFeature } from "../../feature.ts";
import type { Service } from "../../kernel/service.ts";
import { builderFeature } from "../builder/feature.ts";
import { modelsFeature } from "../models/feature.ts";
import { toolsFeature } from "../tools/feature.ts";
import { evalCapabilities } from "./capabilities.ts";

/** Test cases for model agents, and the runs that tell whether one version does better than another. */
export const evalsFeature = defineFeature({
  create: ({ core, use, briefers }) =>
    ({
      capabilities: evalCapabilities({ core, models: use(modelsFeature), briefers }, use(builderFeature)),
      prepareCommand(name) {
        // A model is shown its tools' descriptions, which only their servers have.
        if (name === "agents_test") use(toolsFeature).start();
      },
    }) satisfies Service,
});
