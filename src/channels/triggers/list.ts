import { z } from "zod";
import { isoTime } from "../../kernel/clock.ts";
import { mayRead } from "../../kernel/gate/audience.ts";
import { askerOf } from "../../kernel/gate/caller.ts";
import { type Call, defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { comesFromAny } from "../../kernel/gate/provenance.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import { audienceForReading } from "../../kernel/rooms/audience.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { query } from "../../kernel/store/query.ts";
import { nextTick } from "./config.ts";
import { isJobOrPerson } from "./follow-ups/capabilities.ts";
import { followUpLimits } from "./limits.ts";
import { whyMentionFails } from "./obstacles.ts";
import { TriggerView } from "./results.ts";
import { triggerRows } from "./rows.ts";
import type { Refusals } from "./webhooks/refusals.ts";

const WITHHELD = "[Withheld from this reader.]";

const followUps = (scope: "all" | "member" | "job") =>
  query((db, $: { handle: string; room: string }) =>
    db
      .selectFrom("follow_ups")
      .selectAll()
      .$if(scope === "job", (select) => select.where("owner", "=", $.handle).where("room", "=", $.room))
      .$if(scope === "member", (select) =>
        select.where("room", "in", db.selectFrom("members").select("members.room").where("handle", "=", $.handle)),
      )
      .orderBy("nextAt")
      .orderBy("id")
      .limit(followUpLimits.listed),
  );
const followUpsFor = { all: followUps("all"), member: followUps("member"), job: followUps("job") };

export function listCapability(core: Core, refusals: Refusals) {
  return defineCapability({
    name: "triggers_list",
    summary:
      "List scheduled messages and webhooks: when each runs, and why it last did not. " +
      "A job sees its asker's follow-ups in its room.",
    effect: "read",
    access: "people",
    only: isJobOrPerson,
    input: z.object({}),
    result: z.object({ triggers: z.array(TriggerView) }),
    async run(_, call) {
      const { job, principal } = call.caller;
      const configured = job ? [] : await configuredTriggers(core, refusals, principal);
      return { triggers: [...configured, ...(await visibleFollowUps(core, call))] };
    },
  });
}

function lastRun({ ranAt, problem }: { ranAt?: number | null; problem?: string | null } = {}): Partial<TriggerView> {
  return { ...(ranAt && { ranAt: isoTime(ranAt) }), ...(problem && { problem }) };
}

/** Returns the configured triggers that ask in a person's name, or for an admin all of them. */
async function configuredTriggers(
  { store, config, clock, publicUrl }: Core,
  refusals: Refusals,
  { id, admin }: Principal,
): Promise<TriggerView[]> {
  const [rows, refusalsByHook] = await Promise.all([triggerRows(store), refusals.byHook()]);
  const own = Object.entries(config.current.triggers).filter(([, { owner }]) => admin || owner === id);
  const views = own.map(async ([name, trigger]) => {
    const { owner, room, text, cron, timezone } = trigger;
    const when = cron
      ? { cron, timezone, nextAt: isoTime(nextTick(trigger, clock.now())) }
      : { url: `${publicUrl()}/hooks/${name}`, refused: refusalsByHook.get(name) };
    const row = rows.get(name);
    const problem = row?.problem ?? (await whyMentionFails(store, config.current, trigger)) ?? null;
    return { name, owner, room, text, ...when, ...lastRun({ ...row, problem }) };
  });
  return Promise.all(views);
}

/** A person sees the follow-ups of their rooms. An admin sees all, but the text only of those in their own rooms. */
async function visibleFollowUps({ store, config }: Core, { caller, read }: Call): Promise<TriggerView[]> {
  const { job, principal } = caller;
  if (job?.isGuest) return [];
  const place = { handle: askerOf(caller).id, room: job?.room ?? "" };
  const rows = await store.all(followUpsFor[job ? "job" : principal.admin ? "all" : "member"], place);
  if (rows.length === 0) return [];
  const audience = await audienceForReading(store, caller, place.room, config.current);
  return rows.map((row) => {
    const { id, owner, room, agent, cron, timezone } = row;
    const provenance = provenanceIn(row);
    const isMember = job !== undefined || principal.kind === "operator" || audience.rooms?.has(room);
    const isReadable = isMember && mayRead(audience, provenance) && !comesFromAny(provenance, job?.without ?? []);
    if (isReadable) read(provenance);
    // A model chose the times too, so a job is told nothing of them without the voices that shaped them.
    const when = (isReadable || !job) && { ...(cron && { cron }), timezone, nextAt: isoTime(row.nextAt) };
    const text = isReadable ? row.text : WITHHELD;
    return { id, name: id, owner, room, text, ...(agent && { scheduledBy: agent }), ...when, ...lastRun(row) };
  });
}
