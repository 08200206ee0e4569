import { defineFeature } from "../../feature.ts";
import { runInRounds } from "../../kernel/rounds.ts";
import { briefOnMemory } from "./briefing.ts";
import { memoryCapabilities } from "./capabilities.ts";
import { curationCapabilities } from "./curation.ts";
import { expireNotes } from "./expiry.ts";
import { NOTES, noteRestoreSteps } from "./rows.ts";
import { noteTables } from "./tables.ts";

/** Short notes that an agent keeps for one person or one room. */
export const memoryFeature = defineFeature({
  sharedPrefixes: ["memory"],
  migrations: { 2: [noteTables] },
  afterRestore: noteRestoreSteps,
  brief: briefOnMemory,
  create: ({ core }) => ({
    capabilities: [...memoryCapabilities(core), ...curationCapabilities(core)],
    ...runInRounds(core, {
      // A change to a room's retention or to a person signals `access`.
      topics: [NOTES, "access"],
      failure: "Old notes could not be deleted. They will be tried again shortly.",
      round: () => expireNotes(core),
    }),
  }),
});
