import type { CaseResult } from "./results.ts";

type Outcome = Pick<CaseResult, "passed" | "error" | "checks">;

/** A failure is excused only if the other version gave an answer that failed too. An outage excuses nothing. */
export function isRegression({ now, before }: { now: Outcome; before?: Outcome | undefined }): boolean {
  if (now.passed) return false;
  if (!before || before.error || now.error) return true;
  const passedBefore = ({ check }: { check: string }) => before.checks.find((it) => it.check === check)?.passed ?? true;
  return now.checks.some((check) => !check.passed && passedBefore(check));
}
