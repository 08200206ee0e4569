import type { Models } from "../../features/models/models.ts";
import { recordTranscript } from "../../features/transcripts/recorder.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { JobRun, JobRunner, RunResult } from "../../kernel/jobs/executor.ts";
import { newMessages, reportUnreadable } from "./attachments.ts";
import type { Briefer } from "./briefings.ts";
import { runCalls } from "./calls.ts";
import { LoopDetector } from "./loop-detector.ts";
import { prepareRun } from "./prepare.ts";
import type { Round } from "./render.ts";
import { filesForReply } from "./results.ts";
import { ModelTurns, storedTurns } from "./turns.ts";

const CALL_CUT_OFF = "You reached your output limit in the middle of a call, so no call ran. Send less at once.";
const GO_ON =
  "Your answer was cut off, and the room has it up to there. Go on from its last unfinished line, and repeat nothing " +
  "before that. The rest is posted as a new message, so reopen a table or code block that was open.";
const NOT_POSTED = "The asker wrote again before that answer was posted. Give your whole answer in the light of this.";

/** The model loop. Every run replays the job's stored turns and results, and does only what has none yet. */
export function modelRunner(core: Core, models: Pick<Models, "chat" | "contextOf">, briefers: Briefer[]): JobRunner {
  async function runLoop(run: JobRun): Promise<RunResult> {
    const { job, caller } = run;
    const stored = storedTurns(run);
    const startedAt = stored[0]?.setup?.startedAt ?? job.startedAt ?? job.movedAt;
    const prepared = await prepareRun(core, models, briefers, run, startedAt);
    const { transcript, toolbox } = prepared;
    await reportUnreadable(core, run, newMessages(run, transcript.conversation.entries, transcript.request));
    const turns = new ModelTurns(core, await recordTranscript(core, models, run), run, prepared);
    const loops = new LoopDetector();
    let notes = alreadyRan(run);

    for (let index = 0; ; index++) {
      const replayed = stored[index];
      if (replayed) await turns.replay(replayed);
      else if (turns.isSteered) loops.reset();
      const warning = replayed ? undefined : loops.check();
      const { turn, setup, carried } = replayed ?? (await turns.next(warning ? [...notes, warning] : notes));
      if (turn.finish === "content_filter") {
        throw new WardroomError("UNAVAILABLE", "The model's answer was stopped by the provider's filter.");
      }

      const { content, tool_calls: calls } = turn.message;
      const isCutOff = turn.finish === "length";
      const hasSuccessor = index + 1 < stored.length;
      const round: Round = { said: { role: "assistant", content }, outputs: [], notes: [], steers: [] };
      notes = [];
      if (calls && !isCutOff) {
        const { outputs, approvals, awaitsChildren } = await runCalls(core, run, toolbox, {
          turn: index,
          calls,
          provenance: setup?.provenance ?? caller.job.provenance,
          earlier: () => transcript.outputs,
          // Steering withdrew the approvals of a turn that was waiting. A new turn's reads can do no harm.
          isSuperseded: (effect) => hasSuccessor || (turns.isSteered && (effect === "write" || !!replayed)),
        });
        if (approvals.length > 0) {
          // What the model said beside its calls is often meant for whoever decides them.
          if (content && !replayed) await run.progress(content);
          return { approvals, steersSeen: turns.steersSeen };
        }
        if (awaitsChildren) return { awaitsChildren, steersSeen: turns.steersSeen };
        Object.assign(round, { said: turn.message, outputs });
        if (!hasSuccessor) await prepared.refreshTools();
      } else if (calls) notes = [CALL_CUT_OFF];
      else if (carried) notes = [GO_ON];
      else if (hasSuccessor || turns.isSteered) notes = [NOT_POSTED];
      else {
        const text = content ?? "";
        const files = isCutOff
          ? []
          : await filesForReply(run, text, transcript.outputs, prepared.briefed, core.config.current);
        return {
          reply: { text, files },
          cutOffStep: isCutOff ? `turn:${index}` : undefined,
          steersSeen: turns.steersSeen,
        };
      }
      transcript.rounds.push(round);
      loops.add(round, isCutOff && !!calls);
      if (carried) loops.reset();
    }
  }

  return { run: runLoop };
}

/** A retry that cannot go on from stored steps is told which writes the earlier attempts made. */
function alreadyRan({ steps }: JobRun): string[] {
  const names = new Set(steps.filter(({ carried, result }) => carried && result === null).map(({ name }) => name));
  if (names.size === 0) return [];
  return [`An earlier attempt at this request already ran ${[...names].join(", ")}. Check before you repeat any.`];
}
