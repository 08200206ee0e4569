import { isDeepStrictEqual } from "node:util";
import { WRITE_FILE } from "../../executors/model/attachments-write.ts";
import { toolOf } from "../../executors/model/toolbox.ts";
import { wordsIn } from "../../kernel/approvals/asked.ts";
import { requiredApproval } from "../../kernel/approvals/check.ts";
import { wordsMatching } from "../../kernel/approvals/words.ts";
import { matches } from "../../kernel/config/fields.ts";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import type { Caller, JobScope } from "../../kernel/gate/caller.ts";
import type { Call, Capability, Input } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { CallOptions, Outcome } from "../../kernel/gate/gate.ts";
import { asInput } from "../../kernel/gate/input.ts";
import { type EffectivePermissions, effectivePermissions, evaluatePolicy } from "../../kernel/gate/policy.ts";
import { untrustedVoice } from "../../kernel/gate/provenance.ts";
import { type CatalogView, entriesFor } from "../../kernel/gate/views.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { ASK, answerStep } from "../delegation/answers.ts";
import type { ChatTool } from "../models/chat.ts";
import { loadSkillCapability } from "../skills/load.ts";
import type { RecordedResult, TestCase } from "./cases.ts";
import type { ReplayedCall } from "./results.ts";
import type { TestScope } from "./test-run.ts";

const OPEN = "rooms_open";
const UNRECORDED = "This test has no recorded result for that tool. Go on without it.";

/**
 * Stands in for the gate in a test's tool calls. It applies the tested version's rules as the gate would, notes what
 * would need an approval, and then returns a recorded result. It runs only two handlers, which touch nothing: the one
 * that loads a skill, since skills are part of what is tested, and the one that echoes a file for the answer.
 */
export class ToolReplay {
  readonly calls: ReplayedCall[] = [];
  readonly #capabilities: Map<string, Capability>;
  readonly #harmless: string[];
  /** The run's caller, with the case's groups. Spending stays with the tester's real ones. */
  readonly #caller: Caller & { job: JobScope };
  readonly #view: CatalogView;
  readonly #used = new Set<RecordedResult>();
  /** The words of the request that have not yet let an outside read run unasked. */
  #unusedWords: string[];
  readonly #unattendedCalls = new Map<string, number>();

  /** `core` holds the configuration that is tested. */
  constructor(
    private readonly core: Core,
    private readonly run: JobRun & { caller: { job: TestScope } },
    private readonly testCase: TestCase,
  ) {
    const skills = loadSkillCapability({ ...core, gate: this.asGate() });
    const all = [...core.catalog.all(), skills];
    this.#capabilities = new Map(all.map((capability) => [capability.name, capability]));
    this.#harmless = [skills.name, WRITE_FILE];
    const { asker } = run.caller.job;
    const words = wordsIn(testCase.request);
    this.#unusedWords = [...new Set(words)];
    const job = { asker: { ...asker, groups: testCase.groups ?? asker.groups }, askerWords: async () => words };
    this.#caller = { ...run.caller, job: { ...run.caller.job, ...job } as JobScope };
    this.#view = {
      entries: entriesFor(this.#caller, [...this.#capabilities.values()], core.config.current),
      outages: [],
    };
  }

  /** The model loop uses no more of a gate than this. Anything else is absent, and so cannot reach the real one. */
  asGate(): Core["gate"] {
    const gate: Pick<Core["gate"], "view" | "call"> = {
      view: async () => this.#view,
      call: (_, name, input, options = {}) => this.#call(name, input, options),
    };
    return gate as Core["gate"];
  }

  /** Returns whether a tool has this name or pattern, even one that the tested version may not call. */
  hasTool(pattern: string): boolean {
    return [...this.#capabilities.keys()].some((name) => matches(pattern, name));
  }

  /** The loop offers `rooms_open` only for what it left out itself, but a case's conversation can have stubs too. */
  withOpener(tools: ChatTool[] | undefined): ChatTool[] | undefined {
    const { request, history = [] } = this.testCase;
    const hasStubs = request.includes(OPEN) || history.some(({ text }) => text.includes(OPEN));
    const entry = hasStubs && this.#view.entries.find(({ capability }) => capability.name === OPEN);
    if (!entry || tools?.some((tool) => tool.function.name === OPEN)) return tools;
    return [...(tools ?? []), toolOf(OPEN, entry.capability.summary, entry.schema)];
  }

  async #call(name: string, raw: unknown, { step = "", provenance }: CallOptions): Promise<Outcome> {
    const { run } = this;
    run.caller.job.countStep();
    const replayed: ReplayedCall = { name, input: raw, outcome: "refused", asks: false };
    this.calls.push(replayed);
    try {
      const capability = this.#capabilities.get(name);
      const permissions = capability && effectivePermissions(this.#caller, capability, this.core.config.current);
      if (!permissions) throw new WardroomError("CAPABILITY_NOT_FOUND", `There is no capability named "${name}".`);
      const input = capability.parse({ ...asInput(raw), ...permissions.bound });
      await capability.check?.(input, this.#caller);
      this.#caller.job.provenance = run.caller.job.provenance;
      const call: Call = {
        ...{ caller: this.#caller, ceiling: run.caller.job.ceiling, read: run.collect, commitWithResult() {} },
        ...{ provenance: provenance ?? run.caller.job.provenance, signal: run.signal, progress: undefined },
      };
      replayed.asks = await this.#wouldAsk(call, capability, permissions, input);
      const isHarmless = this.#harmless.includes(name);
      const result = isHarmless ? await capability.run?.(input, call) : this.#recorded(capability, raw);
      replayed.outcome = result ? "replayed" : "unrecorded";
      if (!result) throw new WardroomError("UNAVAILABLE", UNRECORDED);
      run.results.set(step, { result });
      if (name === ASK) run.results.set(answerStep(step), { result });
      return { result };
    } catch (thrown) {
      const { code, message } = asWardroomError(thrown);
      run.results.set(step, { error: { code, message } });
      throw thrown;
    }
  }

  /** Standing permissions are left out, as they belong to people's decisions and not to a version. */
  async #wouldAsk(
    call: Call,
    capability: Capability,
    permissions: EffectivePermissions,
    input: Input,
  ): Promise<boolean> {
    const { config, identity } = this.core;
    if (capability.alwaysAsk) {
      // This only throws if the rules deny the call. The capability's own test may have effects, so it is not run.
      evaluatePolicy(this.#caller, this.#caller.job.asker, capability.name, permissions, input);
      return true;
    }
    const requirement = await requiredApproval(call, capability, permissions, input, config.current, identity);
    if (!requirement || requirement.cause === "rule") return requirement !== undefined;
    const { chosen = [], waiver } = requirement;
    const typed = chosen.map((value) => wordsMatching(this.#unusedWords, value));
    if (typed.length > 0 && typed.every((words) => words.length > 0)) {
      this.#unusedWords = this.#unusedWords.filter((word) => !typed.flat().includes(word));
      return false;
    }
    if (!waiver) return true;
    const count = (this.#unattendedCalls.get(waiver.rule) ?? 0) + 1;
    this.#unattendedCalls.set(waiver.rule, count);
    return count > waiver.calls;
  }

  /** A model seldom words a query the same way twice, so a call with another input gets the tool's next result. */
  #recorded({ name, source }: Capability, input: unknown): object | undefined {
    const ofTool = this.testCase.results?.filter(({ tool }) => tool === name) ?? [];
    const exact = ofTool.filter((it) => isDeepStrictEqual(it.input, input));
    const fitting = exact.length > 0 ? exact : ofTool;
    const found = fitting.find((it) => !this.#used.has(it)) ?? fitting.at(-1);
    if (!found) return undefined;
    this.#used.add(found);
    this.run.collect({ voices: found.voices ?? (source ? [untrustedVoice(source)] : []), level: "public" });
    return { content: [{ type: "text", text: found.result }] };
  }
}
