import type { Frame } from "../../../src/sdk/client/frames.ts";
import { announceMention } from "../notifications/announce.ts";
import { refresh, refreshSoon } from "./cache.ts";
import type { Result, RoomEvent } from "./calls.ts";
import { addArrival, refreshActivity, revise } from "./history.ts";
import { drafts, endJob, setDraft, setReasoning, updateJob } from "./jobs.ts";
import { live } from "./live.ts";
import { setTyping } from "./presence.ts";

/** True from the opening of a stream until the tab has read everything again. */
export const isCatchingUp = live(false);
let openings = 0;

const handlers = new Map<string, (data: never) => void>([
  ["place", onOpen],
  ["message", onEvent],
  ["job", updateJob],
  ["draft", ({ job, text }: { job: string; text: string }) => setDraft(job, text)],
  ["reasoning", setReasoning],
  ["approvals", onApprovals],
  ["rooms", onRooms],
  ["revised", onRevised],
  ["typing", setTyping],
  ["role", onRole],
  ["people", () => refreshSoon("users_list")],
  ["pauses", () => void refresh({ queryKey: ["rooms_list"] })],
]);

/** Brings what the tab holds up to date with one frame of its stream. */
export function takeIn({ name, data }: Frame): void {
  handlers.get(name)?.(data as never);
}

/** Whatever was read before this moment may lack what happened while there was no stream. */
function onOpen(): void {
  drafts.set(new Map());
  const opening = ++openings;
  isCatchingUp.set(true);
  void refresh({}).then(() => opening === openings && isCatchingUp.set(false));
}

function onEvent(event: RoomEvent): void {
  const { room, job, kind } = event;
  addArrival(event);
  announceMention(event);
  // Only the server knows who follows a thread.
  if (event.thread && event.type === "message") refreshActivity();
  else if (/[@＠]/.test(event.text)) void refresh({ queryKey: ["rooms_mentions"] });
  setTyping({ room, sender: event.sender, seconds: 0 });
  if (kind === "room") void refresh({ queryKey: ["rooms_list"] });
  if (!job) return;
  if (kind === "reply" || kind === "outcome") endJob(room, job);
  if (kind === "approval" || kind === "question") setDraft(job, "");
  if (kind === "approval" || kind === "outcome") void refresh({ queryKey: ["approvals_history", { job }] });
}

/** A job's card changes when it asks again, even if all its earlier calls are settled. */
function onRevised(event: RoomEvent): void {
  const { job, kind } = event;
  revise(event);
  void refresh({ queryKey: ["rooms_pinned", { room: event.room }] });
  if (!job || kind !== "approval") return;
  setDraft(job, "");
  void refresh({ queryKey: ["approvals_history", { job }] });
}

/** Cards that were settled long ago are left alone. */
function onApprovals(): void {
  for (const read of ["approvals_list", "approvals_get", "decisions"]) void refresh({ queryKey: [read] });
  void refresh({
    queryKey: ["approvals_history"],
    predicate: ({ state: { data } }) =>
      (data as Result<"approvals_history"> | undefined)?.approvals.some(({ state }) => state === "pending") ?? true,
  });
}

/** An admin has changed what this person may see and do. */
function onRole(): void {
  for (const read of ["users_me", "users_list", "agents_list"]) void refresh({ queryKey: [read] });
  onApprovals();
}

/** A room that we have rejoined went on without us. */
function onRooms(): void {
  for (const read of ["rooms_list", "rooms_unread", "rooms_presence", "rooms_read", "history", "jobs_list"])
    void refresh({ queryKey: [read] });
  refreshActivity();
}
