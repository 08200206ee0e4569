import { existsSync, readdirSync, statSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { basename, join, posix, relative, resolve } from "node:path";
import { parseDocument } from "yaml";
import { readText } from "../../kernel/config/files.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { contains } from "../../kernel/sandbox/paths.ts";
import type { Sandbox } from "../../kernel/sandbox/sandbox.ts";
import { skillLimits } from "./limits.ts";

/** A folder in the Agent Skills format. */
export interface Skill {
  name: string;
  description: string;
  instructions: string;
  /** Its author does not want a model to choose it unasked. */
  onlyByName: boolean;
  folder: string;
}

export interface SkillFile {
  /** Its path inside the skill's folder. */
  path: string;
  /** Its path on this machine. */
  real: string;
  size: number;
}

/** The folder of the workspace in which each skill has a folder under its name. */
export const SKILLS_FOLDER = "/skills";

const FRONT_MATTER = /^\s*---[ \t]*\n(?:(.*?)\n)?---[ \t]*(?:\n|$)/s;
/** A value on one line that holds a colon without quotes. YAML forbids that, but other products take it. */
const UNQUOTED_COLON = /^([\w-]+):[ \t]+([^"'|>\s].*:(?:[ \t].*)?)$/gm;
/** A path through a dot file. Kubernetes keeps a mounted folder's files under a name that begins with two dots. */
const DOT_FILE = /(^|[\\/])\.(?!\.)/;

function refuse(problem: string): never {
  throw new WardroomError("INVALID_INPUT", problem);
}

/**
 * Reads the skill at a path from the configuration, or every skill directly in it. It reads the disk each time, so an
 * edit needs no restart. It throws if a skill is malformed.
 */
export function readSkills({ directory }: Pick<Config, "directory">, path: string): Skill[] {
  const folder = resolve(directory, path);
  // The starter names this folder, and must still load once its example is deleted, or on the machine of a restore.
  const mayBeEmpty = folder === resolve(directory, "skills");
  if (mayBeEmpty && !existsSync(folder)) return [];
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) refuse(`${folder} is not a folder.`);
  if (instructionsFileIn(folder)) return [readSkill(folder)];
  const inside = readdirSync(folder).filter((name) => !name.startsWith(".") && instructionsFileIn(join(folder, name)));
  if (inside.length === 0 && !mayBeEmpty) refuse(`${folder} has no SKILL.md, and nor has any folder in it.`);
  return inside.sort().map((name) => readSkill(join(folder, name)));
}

/** Returns the skills at these paths that can be read now, and whether any cannot. */
export function usableSkills(config: Config, paths: string[] = []): { skills: Skill[]; problems: unknown[] } {
  const [skills, problems]: [Skill[], unknown[]] = [[], []];
  for (const path of paths) {
    try {
      skills.push(...readSkills(config, path));
    } catch (error) {
      problems.push(error);
    }
  }
  return { skills: [...new Map(skills.map((skill) => [skill.name, skill])).values()], problems };
}

function instructionsFileIn(folder: string): string | undefined {
  return ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"].map((name) => join(folder, name)).find(existsSync);
}

function readSkill(folder: string): Skill {
  const file = instructionsFileIn(folder) as string;
  if (statSync(file).size > skillLimits.textBytes)
    refuse(`${file} is over ${skillLimits.textBytes / 1024} KiB. Move its details to other files beside it.`);
  const text = readText(file);
  const [head, yaml = ""] =
    FRONT_MATTER.exec(text) ?? refuse(`${file} must begin with its name and description, between two lines of "---".`);
  const fields = parseFrontMatter(file, yaml);
  const description = typeof fields.description === "string" ? fields.description.replace(/\s+/g, " ").trim() : "";
  if (!description) refuse(`${file} needs a description, as text, that says what it does and when to use it.`);
  // The format asks for lower case and hyphens, but published skills also have names such as "Release Notes".
  const words = String(fields.name ?? basename(folder))
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  if (!words || (typeof fields.name === "object" && fields.name !== null))
    refuse(`${file} needs a name of letters, digits and hyphens, such as release-notes.`);
  return {
    name: words.join("-"),
    description: description.slice(0, skillLimits.descriptionCharacters).toWellFormed(),
    instructions: text.slice(head.length).trim(),
    onlyByName: fields["disable-model-invocation"] === true,
    folder,
  };
}

function parseFrontMatter(file: string, yaml: string): Record<string, unknown> {
  const parse = (source: string) => parseDocument(source, { logLevel: "silent", prettyErrors: false });
  const quoted = (): string => yaml.replace(UNQUOTED_COLON, (_, key, value) => `${key}: ${JSON.stringify(value)}`);
  const strict = parse(yaml);
  const document = strict.errors.length > 0 ? parse(quoted()) : strict;
  // Only three keys are read, so a fault in another, such as `argument-hint: [file] [line]`, does no harm.
  const used = document.errors.length > 0 ? parse(usedEntriesOf(quoted())) : document;
  const [error] = used.errors;
  if (error) refuse(`${file} begins with YAML that cannot be read: ${error.message}.`);
  return { ...used.toJS() };
}

function usedEntriesOf(yaml: string): string {
  const entries = yaml.split(/\n(?=[\w-]+:)/);
  return entries.filter((entry) => /^(name|description|disable-model-invocation):/.test(entry)).join("\n");
}

/** Lists a skill's files. It leaves out dot files, links to those or out of the folder, and whatever the sandbox hides. */
export async function filesOfSkill(sandbox: Sandbox, { folder }: Skill): Promise<SkillFile[]> {
  const root = await realpath(folder);
  const hidden = sandbox.hiddenPaths().map(({ real }) => real);
  const isShown = (real: string): boolean =>
    contains(root, real) && !DOT_FILE.test(relative(root, real)) && !hidden.some((it) => contains(it, real));
  const files: SkillFile[] = [];
  // A link can give a folder a second path. `way` has the real folders along a path, so that a loop is not followed.
  const folders = [{ path: "", real: root, way: [root] }];
  for (const parent of folders) {
    for (const name of (await readdir(parent.real)).sort()) {
      if (name.startsWith(".") || name === "__pycache__") continue;
      const real = await realpath(join(parent.real, name)).catch(() => undefined);
      if (!real || !isShown(real) || parent.way.includes(real)) continue;
      const [path, stats] = [posix.join(parent.path, name), await stat(real)];
      if (stats.isDirectory()) folders.push({ path, real, way: [...parent.way, real] });
      if (stats.isFile()) files.push({ path, real, size: stats.size });
      if (files.length + folders.length > skillLimits.files) return files;
    }
  }
  return files;
}
