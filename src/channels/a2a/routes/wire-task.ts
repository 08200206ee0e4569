import { type Message, type Part, Role, TaskState as State, type Task as WireTask } from "@a2a-js/sdk";
import { isoTime } from "../../../kernel/clock.ts";
import { ceilingOf } from "../../../kernel/gate/caller.ts";
import { CUT_OFF } from "../../../kernel/jobs/outcome.ts";
import { awaitedBy, isFinal, phaseOf } from "../../../kernel/jobs/states.ts";
import { statusOf } from "../../../kernel/jobs/status.ts";
import { attachmentById } from "../../../kernel/rooms/attachments.ts";
import { audienceOfPrincipal } from "../../../kernel/rooms/audience.ts";
import { detailIn, eventById, eventForAudience, provenanceIn } from "../../../kernel/rooms/events.ts";
import type { JobState } from "../../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../../kernel/store/schema/rooms.ts";
import { usageReceipt } from "../receipt.ts";
import { historyOf, stateOf, type Task, type TaskState } from "../rows.ts";
import { MESSAGE_KEY } from "../tasks.ts";
import type { A2aParts, RequestContext } from "./context.ts";

export const wireStates: Record<TaskState, State> = {
  submitted: State.TASK_STATE_SUBMITTED,
  working: State.TASK_STATE_WORKING,
  "input-required": State.TASK_STATE_INPUT_REQUIRED,
  completed: State.TASK_STATE_COMPLETED,
  rejected: State.TASK_STATE_REJECTED,
  canceled: State.TASK_STATE_CANCELED,
  failed: State.TASK_STATE_FAILED,
};

/**
 * The status texts for partners. A job's own status is not shown, because it names people, tools, models and budgets.
 */
const PARTNER_STATUS_TEXTS: { [Ended in JobState]?: string } = {
  denied: "The task was refused. The agent's operator can look up why by its id.",
  cancelled: "The task was cancelled.",
  failed: "The agent could not finish. Its operator can look up why by the task's id.",
  ambiguous: "The agent stopped, and its last action may have taken effect. Ask its operator before you send it again.",
};

export interface ViewOptions {
  history: number;
  artifacts: boolean;
}

export async function toWireTask(
  { core, partners }: A2aParts,
  { access: { caller }, url }: RequestContext,
  task: Task,
  view: ViewOptions,
): Promise<WireTask> {
  const { store, config } = core;
  const state = stateOf(task);

  /** The audience is checked at each read, not only when the answer was posted. */
  async function readable(row: EventRow): Promise<EventRow> {
    const ceiling = ceilingOf(caller, config.current);
    const { readers } = provenanceIn(row);
    return eventForAudience(
      row,
      readers ? await audienceOfPrincipal(store, caller.principal, ceiling) : { ceiling, viewers: [] },
    );
  }

  async function partsOf(stored: EventRow): Promise<Part[]> {
    const row = await readable(stored);
    const files = await Promise.all((detailIn(row).attachments ?? []).map(({ id }) => attachmentById(store, id)));
    const parts = files.flatMap((file) =>
      file ? part({ $case: "raw", value: file.data }, file.name, file.mediaType) : [],
    );
    return row.text || parts.length === 0 ? [text(row.text), ...parts] : parts;
  }

  const message = (messageId: string, role: Role, parts: Part[]): Message => ({
    ...{ messageId, role, parts, taskId: task.id, contextId: task.context },
    ...{ metadata: undefined, extensions: [], referenceTaskIds: [] },
  });
  const messageOfEvent = (row: EventRow, parts: Part[]): Message =>
    row.key?.startsWith(MESSAGE_KEY)
      ? message(row.key.slice(MESSAGE_KEY.length), Role.ROLE_USER, parts)
      : message(`event_${row.id}`, row.sender === task.agent ? Role.ROLE_AGENT : Role.ROLE_USER, parts);

  const hasReply = state === "input-required" || (state === "completed" && view.artifacts);
  const reply = hasReply && task.reply !== null ? await eventById(store, task.reply) : undefined;
  const parts = reply ? await partsOf(reply) : [];
  // A task that ends without a reply still points at its last question.
  const answered = reply && state === "completed" && detailIn(reply).kind !== "question";
  const note = statusNote(task, caller.principal.kind === "partner");
  const noteMessage = note ? message(`${task.id}_${task.state}`, Role.ROLE_AGENT, [text(note)]) : undefined;
  const history = view.history > 0 ? await historyOf(store, task, view.history) : [];
  return {
    id: task.id,
    contextId: task.context,
    status: {
      state: wireStates[state],
      timestamp: isoTime(task.movedAt),
      message: reply && state === "input-required" ? messageOfEvent(reply, parts) : noteMessage,
    },
    artifacts: answered
      ? [{ artifactId: "reply", name: "", description: "", parts, metadata: undefined, extensions: [] }]
      : [],
    history: await Promise.all(history.map(async (row) => messageOfEvent(row, [text((await readable(row)).text)]))),
    metadata: isFinal(task.state) ? { usageReceipt: await usageReceipt(core, partners.signer, task, url) } : undefined,
  };
}

function statusNote(task: Task, forPartner: boolean): string | undefined {
  const phase = phaseOf(task);
  const reason = ("reason" in phase && phase.reason) || "";
  const usual =
    awaitedBy(task) === "approval" ? "Waiting for a person to approve a step." : PARTNER_STATUS_TEXTS[task.state];
  if (!usual || !forPartner) return usual && statusOf(task);
  if (task.state === "failed" && reason.startsWith(CUT_OFF))
    return "The answer reached its output limit. Ask for less at once, or raise maxTokens.";
  const ownLimit = reason.includes("(maxTokens)") || reason.includes(`The partner ${task.asker} has `);
  return ownLimit && task.state === "denied" ? reason : usual;
}

function part(content: Part["content"], filename = "", mediaType = ""): Part {
  return { content, filename, mediaType, metadata: undefined };
}

function text(value: string): Part {
  return part({ $case: "text", value });
}

/** Returns a task's approximate size, for bounding a page of tasks. */
export function approximateBytes({ artifacts, history, status }: WireTask): number {
  const parts = [...artifacts, ...history, status?.message].flatMap((it) => it?.parts ?? []);
  return parts.reduce((sum, { content }) => sum + (content?.value.length ?? 0), 0);
}
