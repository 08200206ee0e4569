import { z } from "zod";
import type { ConfigSection } from "../../kernel/config/format.ts";
import type { Problem } from "../../kernel/config/problems.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { messageOf } from "../../kernel/errors.ts";
import { readSkills } from "./folder.ts";

const agentKeys = {
  skills: z
    .array(z.string().min(1))
    .optional()
    .describe("Folders that hold a SKILL.md, or that hold such folders. Its model loads a skill when it needs it."),
};

/** Returns what is wrong with a list of skills' paths. Each problem's path is the place in the list. */
export function skillProblems(config: Pick<Config, "directory">, paths: string[]): Problem[] {
  const folders = new Map<string, string>();
  return paths.flatMap((path, index) => {
    const problem = (cause: string): Problem[] => [{ path: [index], message: `cannot be used. ${cause}` }];
    try {
      for (const { name, folder } of readSkills(config, path)) {
        const other = folders.get(name) ?? folder;
        if (other !== folder) return problem(`${other} and ${folder} both have the name "${name}". Rename one.`);
        folders.set(name, folder);
      }
      return [];
    } catch (error) {
      return problem(messageOf(error));
    }
  });
}

export const skillsConfig: ConfigSection = {
  agentKeys,
  refineAgent({ skills, model }, context) {
    if (skills?.length && !model)
      context.addIssue({ code: "custom", path: ["skills"], message: "are only for an agent that has a model" });
  },
  check: (config) =>
    Object.entries(config.agents).flatMap(([handle, { skills = [] }]) =>
      skillProblems(config, skills).map((it) => ({ ...it, path: ["agents", handle, "skills", ...it.path] })),
    ),
};

declare module "../../kernel/config/agents.ts" {
  interface FeatureAgentKeys extends Readonly<typeof agentKeys> {}
}
