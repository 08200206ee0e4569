import { isoTime } from "../../kernel/clock.ts";
import { messageOf } from "../../kernel/errors.ts";
import { redact } from "../../kernel/gate/credentials.ts";
import { version } from "../../kernel/version.ts";
import { type Check, type CheckContext, failed } from "./finding.ts";
import { audit, clock, configuration, database, files, sandbox } from "./installation-checks.ts";
import { jobs, pauses, people } from "./job-checks.ts";
import { doors, listeners } from "./listener-checks.ts";
import { names } from "./name-checks.ts";
import type { Examination } from "./results.ts";
import { email, matrix, models, slack, tools } from "./service-checks.ts";

const checks: Record<string, Check> = {
  ...{ configuration, names, files, sandbox, store: database, audit, clock, tools, models },
  ...{ jobs, pauses, people, listeners, doors, email, matrix, slack },
};

/** Runs every check. One that throws is reported as failed, and the others go on. */
export async function examine(context: CheckContext): Promise<Examination> {
  const { config, store, clock: time } = context.core;
  const found = await Promise.all(
    Object.entries(checks).map(async ([area, check]) => {
      const findings = await check(context).catch((error) => [failed(messageOf(error))]);
      return findings.map((it) => ({ area, ...it, text: redact(it.text, config.current) }));
    }),
  );
  return { at: isoTime(time.now()), version, store: store.dialect, findings: found.flat() };
}
