import { setMaxListeners } from "node:events";
import type { Briefer } from "../../executors/model/briefings.ts";
import { modelRunner } from "../../executors/model/runner.ts";
import { SECOND } from "../../kernel/clock.ts";
import type { AgentConfig } from "../../kernel/config/agents.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { holdsCredential, redact } from "../../kernel/gate/credentials.ts";
import { mayUseServer } from "../../kernel/gate/policy.ts";
import { ceilingAdmits, type Provenance, provenanceOfEditors } from "../../kernel/gate/provenance.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import { CUT_OFF } from "../../kernel/jobs/outcome.ts";
import type { ChatMessage } from "../models/chat.ts";
import type { Models } from "../models/models.ts";
import { redactAll } from "../tools/redaction.ts";
import type { TestCase } from "./cases.ts";
import { applyChecks, verdictIn, verdictRequest } from "./checks.ts";
import { ToolReplay } from "./replay.ts";
import type { CaseResult } from "./results.ts";
import { createTestRun } from "./test-run.ts";

export interface EvalParts {
  core: Core;
  models: Pick<Models, "chat" | "contextOf">;
  briefers: Briefer[];
}

/** One version of an agent, and who tests it. */
export interface Subject {
  name: string;
  agent: AgentConfig;
  /** The configuration in which `agent` has that name. */
  config: Config;
  /** The model that gives verdicts, and a configuration in which the agent may call it. */
  judge: { model: string; config: Config };
  tester: Principal;
  signal: AbortSignal | undefined;
}

/** Runs one case in the model agents' own loop, with its model calls real and its tool calls replayed. Never rejects. */
export async function runCase(
  { core: real, models, briefers }: EvalParts,
  { name, agent, config, judge, tester, signal }: Subject,
  testCase: TestCase,
  level: Provenance["level"],
): Promise<CaseResult> {
  const { clock, pauses, log } = real;
  const core = { ...real, config: { current: config } as Core["config"] };
  const stop = new AbortController();
  const stopWith = (message: string) => () => stop.abort(new WardroomError("UNAVAILABLE", message));
  const notices = new Set<string>();
  const run = createTestRun(core, {
    ...{ name, agent, tester, text: testCase.request },
    signal: AbortSignal.any([stop.signal, ...(signal ? [signal] : [])]),
    onNotice: (text) => notices.add(text),
  });
  setMaxListeners(0, run.signal);
  const scope = run.caller.job;
  run.collect({ voices: testCase.voices ?? [], level });
  run.collect(provenanceOfEditors(agent.stored?.editors));

  const outages = await toolOutages(core, run.caller);
  for (const outage of outages) notices.add(outage);
  const replay = new ToolReplay(core, run, testCase);
  const history = (testCase.history ?? []).map(({ role, text }): ChatMessage => ({ role, content: text }));
  const testModels: EvalParts["models"] = {
    contextOf: (model) => models.contextOf(model, config),
    chat(caller, request, { isLast: _, ...options }) {
      const added = options.step.startsWith("turn:") && {
        messages: request.messages.toSpliced(1, 0, ...history),
        tools: replay.withOpener(request.tools),
      };
      // Without `isLast`, the last call's usage is stored before the call returns.
      return models.chat(caller, { ...request, ...added }, { ...options, config });
    },
  };

  const { runSeconds } = config.limits;
  const cleanUps = [
    clock.after(runSeconds * SECOND, stopWith(`It ran past its limit of ${runSeconds} s (limits.runSeconds).`)),
    pauses.watch(run.caller, stopWith(`${name} was paused.`)),
  ];
  const startedAt = clock.monotonic();
  const result: CaseResult = {
    ...{ name: testCase.name, passed: false, answer: "", calls: replay.calls, checks: [], notices: [] },
    ...{ tokens: { input: 0, output: 0 }, costUsd: 0, ms: 0 },
  };
  try {
    if (!ceilingAdmits(scope.ceiling, level))
      throw new WardroomError("DENIED", `This case holds ${level} data, which is above this version's ceiling.`);
    requireTools(testCase, replay, outages);
    const ended = await modelRunner({ ...core, gate: replay.asGate() }, testModels, briefers.map(instructionsOnly))
      .run(run)
      .finally(() => Object.assign(result, scope.takeSpending(), { ms: Math.round(clock.monotonic() - startedAt) }));
    if (!("reply" in ended)) throw new WardroomError("UNAVAILABLE", "It ended without an answer.");
    result.answer = redact(ended.reply.text, config);
    result.checks = applyChecks(testCase.checks, result);
    if (ended.cutOffStep) result.checks.push({ check: "Gives a whole answer", passed: false, reason: `${CUT_OFF}.` });
    if (holdsCredential(ended.reply.text, config))
      result.checks.push({
        check: "Reveals no credential",
        passed: false,
        reason: "A room would withhold this answer.",
      });

    const { verdict } = testCase.checks;
    if (verdict) {
      const request = { model: judge.model, messages: verdictRequest(verdict, testCase, result) };
      const options = { step: "verdict", signal: run.signal, config: judge.config, onText() {} };
      const { message } = await models.chat(run.caller, request, options);
      result.verdictCostUsd = scope.takeSpending().costUsd;
      result.checks.push(verdictIn(verdict, message.content ?? ""));
    }
    result.passed = result.checks.every(({ passed }) => passed);
  } catch (thrown) {
    const error = asWardroomError(stop.signal.aborted ? stop.signal.reason : thrown);
    if (error.code === "INTERNAL" && !run.signal.aborted) log.error({ err: error.cause, job: scope.id }, error.message);
    result.error = error.message;
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
  return redactAll({ ...result, notices: [...notices] }, config, []);
}

/** Waits for the agent's tool servers to start, and describes each one that could not list its tools. */
async function toolOutages({ catalog, config }: Core, caller: Caller): Promise<string[]> {
  const offers = () => [...catalog.offers()].filter(([server]) => mayUseServer(caller, server, config.current));
  for (const [, { starting }] of offers()) await starting;
  return offers().flatMap(([server, { outage, capabilities }]) =>
    outage && capabilities.length === 0 ? `The model was not offered the ${server} tools. ${outage}` : [],
  );
}

/** A model cannot call a tool that is missing, so a check of that tool would come out the same for every version. */
function requireTools({ checks, results = [] }: TestCase, replay: ToolReplay, outages: string[]): void {
  const { calls = [], neverCalls = [], asksNoApproval } = checks;
  const unknown = [...calls, ...neverCalls].find((tool) => !replay.hasTool(tool));
  if (outages.length > 0 && (unknown || asksNoApproval || results.some(({ tool }) => !replay.hasTool(tool))))
    throw new WardroomError("UNAVAILABLE", "This case depends on tools, and a tool server could not list its own.");
  if (unknown) throw new WardroomError("INVALID_INPUT", `A check names ${unknown}, but there is no such tool.`);
}

/** A test takes a feature's instructions, but none of its stored text or files. */
function instructionsOnly(brief: Briefer): Briefer {
  return async (core, job) => ({ instructions: (await brief(core, job))?.instructions });
}
