import { defineFeature } from "../../feature.ts";
import { feedbackCapabilities } from "./capabilities.ts";

/** Thumbs up and down on agents' replies, with comments, gathered for each agent's owners. */
export const feedbackFeature = defineFeature({
  create: ({ core }) => ({ capabilities: feedbackCapabilities(core) }),
});
