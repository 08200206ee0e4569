import { finalResult } from "../../features/delegation/answers.ts";
import type { ToolCall } from "../../features/models/chat.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { redact } from "../../kernel/gate/credentials.ts";
import type { Provenance } from "../../kernel/gate/provenance.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import type { ApprovalRow } from "../../kernel/store/schema/approvals.ts";
import { modelAgentLimits } from "../limits.ts";
import { WRITE_FILE, writtenOutput } from "./attachments-write.ts";
import { serverNote } from "./render.ts";
import { type Output, outputOf } from "./results.ts";
import type { ResolvedCall, Toolbox } from "./toolbox.ts";

const NOT_RUN =
  "Error: This call did not run, because the asker wrote again first. Make it again if it is still wanted.";

const RAN_AHEAD = `\n${serverNote("This was read while the change before it waited for an approval, and so does not show it.")}`;

export interface TurnOfCalls {
  /** The turn's number in its job. */
  turn: number;
  calls: ToolCall[];
  /** What the model had read when it chose them, which was before any of their results. */
  provenance: Provenance;
  /** The results of earlier turns, which a call may open again. */
  earlier(): Output[];
  /** Returns whether a call with this effect should be skipped, because the asker has written again since the turn. */
  isSuperseded(effect: ResolvedCall["effect"]): boolean;
}

/**
 * Runs the calls that have no stored result. Reads that stand together run together, and a write runs alone, in its
 * place. Once a call waits for a person, later writes only ask for their approvals, so that one card holds them all.
 */
export async function runCalls(
  core: Core,
  run: JobRun,
  toolbox: Toolbox,
  { turn, calls, provenance, earlier, isSuperseded }: TurnOfCalls,
): Promise<{ outputs: Output[]; approvals: ApprovalRow[]; awaitsChildren: boolean }> {
  const { gate, config } = core;
  const outputs: Output[] = [];
  const approvals: ApprovalRow[] = [];
  let lastWrite: string | undefined;
  let awaitsChildren = false;

  async function runCall(resolved: ResolvedCall, index: number): Promise<void> {
    const [id, step] = [`${turn + 1}.${index + 1}`, `turn:${turn}:${index}`];
    const isWrite = resolved.effect === "write";
    const local = toolbox.answer(resolved, id, earlier);
    if (local || (!run.results.has(step) && isSuperseded(resolved.effect))) {
      outputs[index] = local ?? { id, text: NOT_RUN, files: [] };
      return;
    }
    if (!run.results.has(step)) {
      const options = {
        step,
        card: `turn:${turn}`,
        provenance,
        signal: run.signal,
        onlyAsk: isWrite && approvals.length > 0,
      };
      try {
        const { approval } = await gate.call(run.caller, resolved.name, resolved.input, options);
        if (approval) approvals.push(approval);
        if (approval || options.onlyAsk) return;
      } catch (error) {
        // An error that was stored as the step's result is shown to the model. Any other error stops the run.
        if (!run.results.has(step) || run.signal.aborted) throw error;
      }
    }
    const stored = await finalResult(core, run, resolved.name, step);
    awaitsChildren ||= !stored;
    if (!stored) return;
    const output =
      resolved.name === WRITE_FILE && !stored.error
        ? writtenOutput(stored.result, id)
        : outputOf(stored, id, config.current);
    const text = redact(output.text, config.current) + (!isWrite && ranAheadOfWrite(step) ? RAN_AHEAD : "");
    outputs[index] = { ...output, text, capability: resolved.name, onlyIfNamed: resolved.keepsFiles };
    if (isWrite && !stored.error) lastWrite = step;
  }

  /** A read does not wait behind a write that waits for a person, so its result can be from before that write. */
  function ranAheadOfWrite(read: string): boolean {
    const startOf = (step: string): number => run.steps.find(({ key }) => key === step)?.startedAt ?? Infinity;
    return lastWrite !== undefined && startOf(read) < startOf(lastWrite);
  }

  let reads: Promise<void>[] = [];
  async function finishReads(): Promise<void> {
    // Every read finishes before a failure stops the run, so that its result is stored.
    await Promise.allSettled(reads);
    await Promise.all(reads);
    reads = [];
  }
  for (const [index, call] of calls.entries()) {
    const resolved = toolbox.resolve(call);
    if (resolved.effect === "write" || reads.length === modelAgentLimits.parallelReads) await finishReads();
    if (resolved.effect === "write") await runCall(resolved, index);
    else reads.push(runCall(resolved, index));
  }
  await finishReads();
  return { outputs, approvals, awaitsChildren };
}
