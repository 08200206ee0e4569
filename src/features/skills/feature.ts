import { defineFeature } from "../../feature.ts";
import { briefOnSkills } from "./briefing.ts";
import { skillsConfig } from "./config.ts";
import { loadSkillCapability } from "./load.ts";

/** Written procedures, in the Agent Skills format, that a model loads on demand. */
export const skillsFeature = defineFeature({
  sharedPrefixes: ["skills"],
  config: skillsConfig,
  brief: briefOnSkills,
  create: ({ core }) => ({ capabilities: [loadSkillCapability(core)] }),
});
