/** Skills */
export const skillLimits = {
  /** A `SKILL.md`, or another file that `skills_load` returns. A larger one is refused. */
  textBytes: 512 * 1024,
  /** A description in the prompt. The rest is cut. */
  descriptionCharacters: 2000,
  /** The files and folders of one skill. Further ones are left out. */
  files: 2000,
  /** The files that `skills_load` lists beside the instructions. The model is told that there are more. */
  listedFiles: 100,
} as const;
