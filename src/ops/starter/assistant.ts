import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** The agent that the starter has, and that `wardroom init` adds to a configuration in which no agent uses its model. */
export const ASSISTANT = {
  description: "Remembers, works on files, follows up and asks other agents.",
  instructions: "Help the people in the room. Be brief, and say so when you do not know.",
  allow: [
    // `memory_*` would also give every tool of a well-known server that is named `memory`.
    "memory_save",
    "memory_list",
    "memory_search",
    "memory_forget",
    "workspace_run",
    "triggers_add",
    "triggers_list",
    "triggers_cancel",
    "agents_ask",
    "jobs_checklist",
    "knowledge_search",
  ],
  skills: ["./skills"],
};

const EXAMPLE_SKILL = `---
name: meeting-notes
description: Turns a transcript or rough notes of a meeting into decisions and actions. Use it when asked to write up a meeting.
---

# Write up a meeting

1. Read all of the transcript or the notes.
2. Write these sections, and leave out any that would be empty:
   - **Decisions**, one line each.
   - **Actions**, as a table of what, who and when. Write "not said" where the meeting did not say.
   - **Open questions**.
3. Keep it under 200 words, and add nothing that was not said.
4. If an action has a date, offer to follow up on that day.
`;

/** Writes an example skill beside the configuration, unless there is a folder of skills already. */
export function writeExampleSkill(directory: string): void {
  if (existsSync(join(directory, "skills"))) return;
  const folder = join(directory, "skills", "meeting-notes");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "SKILL.md"), EXAMPLE_SKILL);
}
