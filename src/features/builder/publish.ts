import { isDeepStrictEqual } from "node:util";
import { agentNamed } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { OPERATOR, type Principal } from "../../kernel/identity/principals.ts";
import { timeZoneOf } from "../../kernel/identity/time-zones.ts";
import { createRoom, findMembership } from "../../kernel/rooms/rooms.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { checkDefinition, permittedModels, requireBuilder } from "./check.ts";
import { type Definition, draftHandle, type Schedule } from "./definition.ts";
import { resolveNow, unapprovedEditors } from "./resolve.ts";
import { type AgentVersion, saveVersion } from "./rows.ts";
import type { StoredAgents } from "./snapshot.ts";

export interface BuilderParts {
  core: Core;
  stored: StoredAgents;
}

interface Edit {
  name: string;
  definition: Definition;
  by: Principal;
  /** The version in force, unless the agent is new. */
  current?: AgentVersion | undefined;
  /** The version that is being brought back. */
  restored?: AgentVersion | undefined;
}

/** Returns the version that an edit makes. Throws unless its editor may make it. It stores nothing. */
export async function nextVersion(core: Core, reader: Reader, edit: Edit): Promise<AgentVersion> {
  const { name, by, current, restored } = edit;
  const config = core.config.written;
  const entries = requireBuilder(by, config);
  const before = current?.definition ?? {};
  const { model = permittedModels(entries, config)[0], owners = by.kind === "person" ? [by.id] : [] } = edit.definition;
  const definition: Definition = { ...edit.definition, model, owners };
  if (owners.length === 0 && !by.admin) throw new WardroomError("INVALID_INPUT", "An agent needs at least one owner.");
  await checkDefinition(core, reader, entries, definition, before);
  if (definition.schedules) {
    const owned = definition.schedules.map((schedule) => ownedSchedule(core, reader, schedule, by, before));
    definition.schedules = await Promise.all(owned);
  }

  // An admin's edit adds no voice. Nor does it approve what others wrote before it, which they may not have read.
  const base = restored ?? current;
  const inherited = base ? unapprovedEditors(base) : [];
  const editors = by.admin || (base && behavesAlike(base.definition, definition)) ? inherited : [...inherited, by.id];
  const version = {
    sponsor: by.id,
    ...{ name, version: (current?.version ?? 0) + 1, definition, editors: [...new Set(editors)] },
    ...{ publishedBy: by.id, publishedAt: core.clock.now(), restoredFrom: restored?.version ?? null },
    approvedBy: editors.length > 0 ? null : by.admin ? by.id : (base?.approvedBy ?? null),
  };
  // An admin who only rewords an agent, or hands it over, leaves it under the bounds that it had if it can run there.
  // The operator's bounds are beyond an admin's reach, so those never stay.
  if (!by.admin || !current || current.sponsor === OPERATOR.id || !hasSamePowers(before, definition)) return version;
  const underEarlierBounds = { ...version, sponsor: current.sponsor };
  return (await resolveNow(core, reader, underEarlierBounds)).agent.stored?.stopped ? version : underEarlierBounds;
}

function hasSamePowers(a: Definition, b: Definition): boolean {
  return (["model", "allow", "ask", "skills", "budget"] as const).every((key) => isDeepStrictEqual(a[key], b[key]));
}

/** Returns whether two definitions differ at most in their owners and schedules, which no job is told of. */
function behavesAlike(a: Definition, b: Definition): boolean {
  return isDeepStrictEqual({ ...a, owners: [], schedules: [] }, { ...b, owners: [], schedules: [] });
}

/** A schedule speaks in its owner's name, so anyone who changes one becomes its owner. */
async function ownedSchedule(
  { config }: Core,
  reader: Reader,
  schedule: Schedule,
  by: Principal,
  before: Definition,
): Promise<Schedule> {
  if (before.schedules?.some((it) => isDeepStrictEqual(it, schedule))) return schedule;
  if (by.kind !== "person")
    throw new WardroomError("INVALID_INPUT", "A schedule asks in a person's name. Put it under triggers in the file.");
  if (schedule.room && !(await findMembership(reader, schedule.room, by.id)))
    throw new WardroomError("NOT_FOUND", `There is no room named "${schedule.room}" that you are a member of.`);
  return { ...schedule, timezone: schedule.timezone ?? timeZoneOf(by, config.current), owner: by.id };
}

/** Returns a person's draft as a version that only they may ask. `current` is the agent that they are editing, if any. */
export async function draftVersion(
  core: Core,
  reader: Reader,
  { definition: { schedules: _, ...definition }, by, current }: Omit<Edit, "name">,
): Promise<AgentVersion> {
  const own = { ...definition, owners: [by.id], askers: [] };
  const version = await nextVersion(core, reader, { name: draftHandle(by.id), definition: own, by, current });
  return { ...version, version: 1 };
}

/** Stores a version and puts it in force. */
export async function publish({ core, stored }: BuilderParts, tx: Tx, version: AgentVersion): Promise<void> {
  await saveVersion(tx, version);
  for (const { room, owner } of version.definition.schedules ?? [])
    if (!room && owner === version.publishedBy) await openPrivateRoom(core, tx, version);
  await stored.applyOnCommit(tx);
}

/** Opens the private room of a version's publisher with the agent, and returns its name. */
export async function openPrivateRoom(core: Core, tx: Tx, version: AgentVersion): Promise<string> {
  const { name: agent, publishedBy: owner } = version;
  const { ceiling } = agentNamed(core.config.written, agent) ?? (await resolveNow(core, tx, version)).agent;
  const name = `${owner}~${agent}`;
  await createRoom(tx, { name, owner, agent, ceiling }, [agent]);
  return name;
}
