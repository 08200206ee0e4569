import type { Briefer } from "../../executors/model/briefings.ts";
import { usableSkills } from "./folder.ts";

const USE_SKILLS =
  "You have these skills. When a request fits a skill's description, call skills_load with its name before anything " +
  "else, and follow it. Load it again for each request. If it names a tool that you lack, use your nearest one.";

/** Lists the agent's skills by name and description. The model loads the rest when it needs it. */
export const briefOnSkills: Briefer = async ({ config, log }, { run }) => {
  if (!run.agent.skills) return undefined;
  const { skills, problems } = usableSkills(config.current, run.agent.skills);
  for (const err of problems) log.warn({ err, agent: run.job.agent }, "A skill cannot be read.");
  if (problems.length > 0) {
    const text = `${run.job.agent} works without a skill that cannot be read. \`wardroom check\` gives the cause.`;
    await run.reportOutage("skills", text);
  }
  const lines = skills.map(
    ({ name, description, onlyByName }) =>
      `- ${name}: ${description}${onlyByName ? " (Use it only when the asker names it.)" : ""}`,
  );
  return lines.length > 0 ? { instructions: [USE_SKILLS, ...lines].join("\n") } : undefined;
};
