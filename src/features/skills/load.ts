import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { posix } from "node:path";
import { z } from "zod";
import { agentNamed } from "../../kernel/config/schema.ts";
import { suggest } from "../../kernel/config/suggest.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { filesOfSkill, SKILLS_FOLDER, type Skill, type SkillFile, usableSkills } from "./folder.ts";
import { skillLimits } from "./limits.ts";

const { textBytes, listedFiles } = skillLimits;

/** What other products replace with the path of the skill's folder. */
const FOLDER_PLACEHOLDER = /\$\{CLAUDE_SKILL_DIR\}|\{baseDir\}/g;

/** A skill is the operator's words, as instructions are, so it adds no voice to the job. */
export function loadSkillCapability({ config, sandbox, gate }: Core) {
  return defineCapability({
    name: "skills_load",
    summary: "Get the instructions of one of your skills, or another of its files.",
    effect: "read",
    access: "members",
    only: ({ principal, job }) => !!job && !!agentNamed(config.current, principal.id)?.skills?.length,
    input: z.object({
      name: z.string().max(200).describe("The skill's name."),
      file: z.string().max(1000).optional().describe("A path inside the skill. Leave it out for the instructions."),
    }),
    result: z.object({ content: z.array(z.object({ type: z.literal("text"), text: z.string() })) }),
    async run({ name, file }, { caller }) {
      const { skills } = usableSkills(config.current, agentNamed(config.current, caller.principal.id)?.skills);
      const skill = skills.find((it) => it.name === name.toLowerCase());
      if (!skill) {
        const names = skills.map((it) => it.name);
        throw new WardroomError("NOT_FOUND", `You have no skill of that name. ${suggest(name, names)}`);
      }
      const files = await filesOfSkill(sandbox, skill);
      const hasWorkspace = (await gate.view(caller)).entries.some((it) => it.capability.name === "workspace_run");
      const text = file ? await textOfFile(skill, files, file) : instructionsOf(skill, files, hasWorkspace);
      return { content: [{ type: "text" as const, text }] };
    },
  });
}

function instructionsOf({ name, instructions }: Skill, files: SkillFile[], hasWorkspace: boolean): string {
  const folder = `${SKILLS_FOLDER}/${name}`;
  const others = files.map(({ path }) => path).filter((path) => path.toLowerCase() !== "skill.md");
  const text = instructions.replace(FOLDER_PLACEHOLDER, folder);
  if (others.length === 0) return text;
  const list = others.slice(0, listedFiles).join(", ") + (others.length > listedFiles ? " and more" : "");
  const scripts = hasWorkspace
    ? `In workspace_run they are in ${folder}/, so put that before each of the skill's relative paths.`
    : "You cannot run its scripts, but you can read what they do.";
  return `${text}\n\n[Wardroom: This skill's other files are ${list}. Give skills_load one as the file to read it. ${scripts}]`;
}

async function textOfFile({ name }: Skill, files: SkillFile[], wanted: string): Promise<string> {
  const folder = `${SKILLS_FOLDER}/${name}`;
  const path = posix.relative(folder, posix.resolve(folder, wanted)).toLowerCase();
  const file = files.find((it) => it.path === wanted) ?? files.find((it) => it.path.toLowerCase() === path);
  if (!file) throw new WardroomError("NOT_FOUND", `The skill ${name} has no such file. Its instructions list them.`);
  if (file.size > textBytes) throw new WardroomError("TOO_LARGE", `${file.path} is over ${textBytes / 1024} KiB.`);
  const bytes = await readFile(file.real);
  if (!isUtf8(bytes)) throw new WardroomError("INVALID_INPUT", `${file.path} is not text in UTF-8.`);
  return new TextDecoder().decode(bytes).replaceAll("\r\n", "\n");
}
