import { cache, refresh, useRead } from "./cache.ts";
import type { Job, Result } from "./calls.ts";
import { live } from "./live.ts";

/** Status is sent on a best effort, and only by the server that runs the job. */
const RECHECK_MS = 20_000;
const OPEN: Job["state"][] = ["queued", "running", "waiting", "replying"];
const NONE: Job[] = [];

/** Each job's answer so far. */
export const drafts = live(new Map<string, string>());

export function setDraft(job: string, text: string): void {
  const next = new Map(drafts.get());
  if (text) next.set(job, text);
  else if (!next.delete(job)) return;
  drafts.set(next);
}

const KEPT_REASONINGS = 50;

/** The reasoning of the latest jobs that sent any. */
export const reasonings = live(new Map<string, string>());

export function setReasoning({ job, text }: { job: string; text: string }): void {
  reasonings.set(new Map([...new Map(reasonings.get()).set(job, text)].slice(-KEPT_REASONINGS)));
}

export function useOpenJobs(room: string): Job[] {
  const { data } = useRead(
    "jobs_list",
    { room },
    { refetchInterval: ({ state }) => (state.data?.jobs.length ? RECHECK_MS : false) },
  );
  return data?.jobs ?? NONE;
}

export function updateJob(job: Job): void {
  if (!OPEN.includes(job.state)) {
    endJob(job.room, job.id);
    return;
  }
  changeJobs(job.room, (jobs) =>
    jobs.some(({ id }) => id === job.id) ? jobs.map((it) => (it.id === job.id ? job : it)) : [...jobs, job],
  );
}

export function endJob(room: string, id: string): void {
  setDraft(id, "");
  changeJobs(room, (jobs) => jobs.filter((job) => job.id !== id));
}

function changeJobs(room: string, change: (jobs: Job[]) => Job[]): void {
  const queryKey = ["jobs_list", { room }];
  if (cache.isFetching({ queryKey })) void refresh({ queryKey });
  else if (!cache.getQueryState(queryKey)?.isInvalidated)
    cache.setQueryData<Result<"jobs_list">>(queryKey, (old) => old && { jobs: change(old.jobs) });
}
