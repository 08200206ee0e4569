import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { isRegression } from "../features/evals/regression.ts";
import type { CaseResult } from "../features/evals/results.ts";
import { WardroomError } from "../kernel/errors.ts";
import type { Result } from "../sdk/client/calls.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { callAsOperator } from "./operator.ts";
import { oneLine, print, printTable } from "./terminal.ts";

interface EvalOptions extends CommonOptions {
  cases?: string;
  against?: string;
  judge?: string;
  json?: true;
}

/** One case's result now, and in the version that it is compared with. */
interface Comparison {
  agent: string;
  now: CaseResult;
  before?: CaseResult | undefined;
}

export const evalCommands: Commands = (program) => {
  command(program, "eval [agents...]", "run agents' test cases, and fail on a regression")
    .option("--cases <file>", "a YAML file of cases, in place of those saved in the app")
    .option("--against <version>", "compare with a stored version's number, or with another configuration file")
    .option("--judge <model>", "the model that gives verdicts, in place of each agent's own")
    .option("--json", "print every answer, call and check as JSON")
    .action(evaluate);
};

async function evaluate(agents: string[], options: EvalOptions): Promise<void> {
  const { against, judge } = options;
  const baseline = against === undefined ? undefined : await baselineOf(against);
  const comparisons: Comparison[] = [];
  for (const [agent, cases] of await casesByAgent(agents, options)) {
    const test = async (version?: object): Promise<CaseResult[]> =>
      (await callAsOperator<Result<"agents_test">>(options, "agents_test", { agent, judge, ...cases, ...version }))
        .results;
    // An agent that the other configuration lacks is new, and so must pass all its cases.
    const isNew = (error: unknown) =>
      baseline && "config" in baseline && error instanceof WardroomError && error.code === "NOT_FOUND";
    const before = baseline && (await test(baseline).catch((error) => (isNew(error) ? [] : Promise.reject(error))));
    comparisons.push(...(await test()).map((now, place) => ({ agent, now, before: before?.[place] })));
  }

  if (options.json) print(JSON.stringify(comparisons, null, 2));
  else printReport(comparisons, baseline !== undefined);
  const failing = comparisons.filter(isRegression).length;
  if (failing > 0)
    throw new WardroomError(
      "CONFLICT",
      `${failing} of ${comparisons.length} cases ${baseline ? "regressed" : "failed"}.`,
    );
}

async function baselineOf(against: string): Promise<{ version: number } | { config: { file: string; text: string } }> {
  if (/^\d+$/.test(against)) return { version: Number(against) };
  return { config: { file: resolve(against), text: await textOf(against) } };
}

async function textOf(file: string): Promise<string> {
  if (!existsSync(file)) throw new WardroomError("NOT_FOUND", `There is no file named ${file}.`);
  return (await import("../kernel/config/files.ts")).readText(file);
}

async function casesByAgent(agents: string[], options: EvalOptions): Promise<[string, object][]> {
  if (options.cases !== undefined) {
    const { parseCaseFile } = await import("../features/evals/case-file.ts");
    const inFile = parseCaseFile(options.cases, await textOf(options.cases));
    return (agents.length > 0 ? agents : [...inFile.keys()]).map((agent) => {
      if (!inFile.has(agent)) throw new WardroomError("NOT_FOUND", `${options.cases} has no cases for ${agent}.`);
      return [agent, { cases: inFile.get(agent) }];
    });
  }
  if (agents.length === 0)
    throw new WardroomError("INVALID_INPUT", "Name the agents whose saved cases to run, or give a file with --cases.");
  const found: [string, object][] = [];
  for (const agent of agents) {
    const { cases } = await callAsOperator<Result<"agents_cases">>(options, "agents_cases", { agent });
    if (cases.length === 0)
      throw new WardroomError("NOT_FOUND", `${agent} has no saved cases. Save some in the app, or use --cases.`);
    found.push([agent, { saved: cases.map(({ id }) => id) }]);
  }
  return found;
}

function printReport(comparisons: Comparison[], isCompared: boolean): void {
  const dollars = (cost: number | null): string => (cost === null ? "no price" : `$${cost.toFixed(4)}`);
  const cells = (result: CaseResult | undefined): string[] =>
    result ? [result.passed ? "pass" : result.error ? "error" : "fail", dollars(result.costUsd)] : ["-", "-"];
  const row = (start: string[], before: string[], now: string[]) => [...start, ...(isCompared ? before : []), ...now];
  const total = (results: CaseResult[]): string[] => [
    `${results.filter(({ passed }) => passed).length}/${results.length}`,
    dollars(results.some((it) => it.costUsd === null) ? null : results.reduce((sum, it) => sum + (it.costUsd ?? 0), 0)),
  ];
  printTable([
    row(["AGENT", "CASE"], ["BEFORE", "COST"], [isCompared ? "NOW" : "RESULT", "COST"]),
    ...comparisons.map((it) => {
      const mark = isCompared && isRegression(it) ? "regression" : "";
      return row([it.agent, it.now.name], cells(it.before), [...cells(it.now), mark]);
    }),
    row(["", "All"], total(comparisons.flatMap((it) => it.before ?? [])), total(comparisons.map((it) => it.now))),
  ]);
  for (const { agent, now, before } of comparisons) {
    const lines = [
      now.error,
      before?.error && `The other version could not be run. ${before.error}`,
      ...now.checks.map(({ check, passed, reason }) => !passed && `Failed: ${check}. ${reason ?? ""}`),
      ...now.calls.map(({ name, outcome }) => outcome === "unrecorded" && `The case has no result for ${name}.`),
      ...now.notices,
      !now.passed && now.answer && `It answered: ${now.answer.slice(0, 500)}`,
    ].filter((line): line is string => !!line);
    if (lines.length > 0) print(`\n${agent}: ${oneLine(now.name)}`);
    for (const line of new Set(lines)) print(`  ${oneLine(line).trim()}`);
  }
}
