import { parse } from "yaml";
import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { describeProblem, issueMessage, problemsOf } from "../../kernel/config/problems.ts";
import { messageOf, WardroomError } from "../../kernel/errors.ts";
import { TestCase } from "./cases.ts";
import { evalLimits } from "./limits.ts";

const CaseFile = z
  .record(Handle, z.array(TestCase).min(1).max(evalLimits.casesPerAgent))
  .refine((agents) => Object.keys(agents).length > 0, "must list cases under at least one agent's name");

/** Returns each agent's cases, from a file that lists them under the agent's name. */
export function parseCaseFile(file: string, text: string): Map<string, TestCase[]> {
  let written: unknown;
  try {
    written = parse(text, { merge: true }) ?? {};
  } catch (error) {
    throw new WardroomError("INVALID_INPUT", `${file} is not valid YAML. ${messageOf(error)}`);
  }
  const { data, error } = CaseFile.safeParse(written, { error: issueMessage });
  if (data) return new Map(Object.entries(data));
  const problems = problemsOf(error.issues).map((problem) => `${file}: ${describeProblem(problem, "The file")}`);
  throw new WardroomError("INVALID_INPUT", problems.join("\n"));
}
