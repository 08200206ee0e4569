import type { ExpressionBuilder, Kysely } from "kysely";
import { awaitedBy } from "../../kernel/jobs/states.ts";
import { columns, query } from "../../kernel/store/query.ts";
import type { JobRow, JobState } from "../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Tables } from "../../kernel/store/tables.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import type { TaskRow } from "./tables.ts";

export type Task = JobRow & TaskRow;

export type TaskState = "submitted" | "working" | "input-required" | "completed" | "rejected" | "canceled" | "failed";

const states: Record<JobState, TaskState> = {
  queued: "submitted",
  running: "working",
  waiting: "working",
  replying: "working",
  done: "completed",
  denied: "rejected",
  cancelled: "canceled",
  failed: "failed",
  ambiguous: "failed",
};

export function stateOf(job: JobRow): TaskState {
  return awaitedBy(job) === "answer" && job.answer === null ? "input-required" : states[job.state];
}

/** `stateOf`, in SQL. */
function stateIn(eb: ExpressionBuilder<Tables, "jobs">) {
  const asking = eb
    .case()
    .when(eb("waitingFor", "=", "answer").and("answer", "is", null))
    .then("input-required");
  return Object.entries(states)
    .reduce((cases, [job, task]) => cases.when("state", "=", job as JobState).then(task), asking)
    .end();
}

/** An empty `context` or `state` matches all. */
export interface Filter {
  room: string;
  context: string;
  state: string;
  since: number;
}
export type Cursor = Pick<JobRow, "movedAt" | "seq">;

const joined = (db: Kysely<Tables>) => db.selectFrom("tasks").innerJoin("jobs", "jobs.id", "tasks.id");
const matching = (db: Kysely<Tables>, $: Filter) =>
  joined(db)
    .where("tasks.room", "=", $.room)
    .where("movedAt", ">=", $.since)
    .where((eb) => eb(eb.val($.context), "=", "").or("context", "=", $.context))
    .where((eb) => eb(eb.val($.state), "=", "").or(stateIn(eb), "=", $.state));

const insert = query((db, $: TaskRow) =>
  db.insertInto("tasks").values(columns($, "id", "room", "context", "maxTokens")),
);
const byId = query((db, $: { id: string }) =>
  joined(db).selectAll("jobs").select(["context", "maxTokens"]).where("tasks.id", "=", $.id),
);
const page = query((db, $: Filter & Cursor & { limit: number }) =>
  matching(db, $)
    .selectAll("jobs")
    .select(["context", "maxTokens"])
    .where((eb) => eb("movedAt", "<", $.movedAt).or(eb("movedAt", "=", $.movedAt).and("seq", "<", $.seq)))
    .orderBy("movedAt", "desc")
    .orderBy("seq", "desc")
    .limit($.limit),
);
const count = query((db, $: Filter) => matching(db, $).select((eb) => eb.fn.countAll<number>().as("count")));
const ofPartners = query((db) =>
  db
    .selectFrom("jobs")
    .selectAll()
    .where("finishedAt", "is", null)
    .where("asker", "in", db.selectFrom("principals").select("handle").where("kind", "=", "partner")),
);
const taskMessages = query((db, $: { thread: number; event: number; id: string; answering: string; limit: number }) =>
  db
    .selectFrom("events")
    .selectAll()
    .where("thread", "=", $.thread)
    .where("id", ">=", $.event)
    .where("type", "=", "message")
    .where((eb) =>
      eb.or([
        eb("id", "=", $.event),
        eb("job", "=", $.id).and("detail", "like", '%"kind":"question"%'),
        eb("detail", "like", $.answering),
      ]),
    )
    .orderBy("id", "desc")
    .limit($.limit),
);

export async function insertTask(tx: Tx, task: TaskRow): Promise<void> {
  await tx.run(insert, task);
}

export function taskById(reader: Reader, id: string): Promise<Task | undefined> {
  return reader.get(byId, { id });
}

/** Returns a page of tasks, with the most recently changed first. */
export function tasksBefore(reader: Reader, filter: Filter, cursor: Cursor, limit: number): Promise<Task[]> {
  return reader.all(page, { ...filter, ...cursor, limit });
}

export async function countTasks(reader: Reader, filter: Filter): Promise<number> {
  return (await reader.get(count, filter))?.count ?? 0;
}

export function openPartnerJobs(reader: Reader): Promise<JobRow[]> {
  return reader.all(ofPartners, {});
}

/** Returns a task's last `limit` messages (its request, questions and answers), oldest first. */
export async function historyOf(reader: Reader, { id, thread, event }: Task, limit: number): Promise<EventRow[]> {
  const answering = `%"answered":"${id}"%`;
  return (await reader.all(taskMessages, { id, thread: thread as number, event, answering, limit })).reverse();
}
