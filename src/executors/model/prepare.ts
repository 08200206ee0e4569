import type { Models } from "../../features/models/models.ts";
import { taskTokenCap } from "../../kernel/budgets/budgets.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { grantableBy } from "../../kernel/gate/grants.ts";
import { mergeProvenance } from "../../kernel/gate/provenance.ts";
import { timeZoneOf } from "../../kernel/identity/time-zones.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { provenanceOfMessages } from "../../kernel/rooms/reading.ts";
import { summariesOf, summaryMarker } from "../../kernel/rooms/summaries.ts";
import { requestFiles } from "./attachments.ts";
import { type Briefed, type Briefer, gatherBriefings } from "./briefings.ts";
import { summaryIn } from "./compaction.ts";
import { ContextWindow } from "./context-window.ts";
import { conversationKey, provenanceOfConversation, readConversation } from "./conversation.ts";
import { safeToRead } from "./safe-voices.ts";
import { readRoomMembers, systemPrompt } from "./system-prompt.ts";
import { dropUnaffordable, isAffordable } from "./token-budget.ts";
import { Toolbox } from "./toolbox.ts";
import { initialLayout, type PromptHead, Transcript } from "./transcript.ts";

/** Everything that a run needs before its first turn. */
export interface PreparedRun {
  transcript: Transcript;
  toolbox: Toolbox;
  window: ContextWindow;
  briefed: Briefed;
  timeZone: string;
  startedAt: number;
  /** Updates the tools after a grant was made or ended, or a tool server came or went. */
  refreshTools(): Promise<void>;
  currentHead(): PromptHead;
}

/** Gathers a job's conversation, system prompt and tools, and adds the provenance of all of them to the job. */
export async function prepareRun(
  core: Core,
  models: Pick<Models, "contextOf">,
  briefers: Briefer[],
  run: JobRun,
  startedAt: number,
): Promise<PreparedRun> {
  const { store, gate, config } = core;
  const { caller, job, message, agent } = run;
  const [first, roomMembers, summaries, files, maxTokens, context] = await Promise.all([
    gate.view(caller),
    readRoomMembers(core, run),
    summariesOf(store, conversationKey(run), message.id),
    requestFiles(core, run),
    taskTokenCap(store, caller.job, config.current),
    models.contextOf(agent.model as string),
  ]);
  let view = first;
  for (const { server, reason } of view.outages) {
    await run.reportOutage(server, `${job.agent} cannot use the ${server} tools now. ${reason}`);
  }
  const window = new ContextWindow(context, agent);
  const toolbox = new Toolbox({
    upFront: config.current.limits.toolsUpFront,
    bytes: window.budget / 2,
    mayGain: grantableBy(caller.principal, config.current).length > 0,
    isAffordable: isAffordable(run, view, maxTokens),
  });
  toolbox.update(view);

  const readContext = {
    view,
    otherAgents: roomMembers.otherAgents,
    summaries,
    startedAt,
    recentCharacters: window.budget / 8,
  };
  const conversation = await readConversation(core, run, readContext);
  const briefed = await gatherBriefings(core, briefers, {
    run,
    view,
    bytes: Math.min(window.budget, maxTokens ?? Number.POSITIVE_INFINITY) / 8,
    safeToRead(voices) {
      // A task with a token cap may yet lose some of its conversation, so that does not count as read.
      const shown = provenanceOfConversation(maxTokens ? { summary: undefined, entries: [] } : conversation);
      return safeToRead(core, run, readContext, mergeProvenance(caller.job.provenance, shown), voices);
    },
  });
  const currentHead = (): PromptHead => ({
    system: systemPrompt(core, run, roomMembers, view, briefed.instructions),
    ...(briefed.material.length > 0 && { material: briefed.material }),
    tools: toolbox.tools(),
  });
  const timeZone = timeZoneOf(caller.job.asker, config.current);
  const transcript = new Transcript(
    { agent: job.agent, asker: job.asker, timeZone },
    (step) => summaryIn(run, step),
    { row: message, stub: false, files, position: message.id, notes: [] },
    conversation,
    currentHead(),
    initialLayout(window.budget),
  );
  if (maxTokens) dropUnaffordable(transcript, maxTokens);
  run.collect(provenanceOfMessages([message]));
  const { summary, entries } = transcript.conversation;
  run.collect(provenanceOfConversation({ summary: undefined, entries }));
  if (summary) run.collect({ ...provenanceIn(summary), messages: [summaryMarker(summary)] });

  async function refreshTools(): Promise<void> {
    view = await gate.view(caller);
    toolbox.update(view);
  }
  return { transcript, toolbox, window, briefed, timeZone, startedAt, refreshTools, currentHead };
}
