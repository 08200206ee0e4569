import type { ReactNode } from "react";
import { roomLimits } from "../../../src/kernel/rooms/limits.ts";
import { ActionForm } from "../controls/Action.tsx";
import { useChanges } from "../controls/changes.ts";
import { Choice, Text, Tick } from "../controls/Inputs.tsx";
import { change } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { rpc } from "../server/rpc.ts";
import { Access } from "./Access.tsx";
import { checkTitleIsNew, titleFrom } from "./create.ts";
import { isMonitor, isOrdinary, isShared, mayManage } from "./naming.ts";
import { useActivePeopleIn } from "./people.ts";

const periods: Record<string, string> = {
  "1d": "1 day",
  "7d": "7 days",
  "30d": "30 days",
  "90d": "90 days",
  "365d": "1 year",
};

export function describeRetention(period: string): string {
  return period ? `For ${periods[period] ?? period}` : "For ever";
}

export function SettingsForm({ room, close }: { room: Room; close(): void }): ReactNode {
  const { me } = useDirectory();
  const people = useActivePeopleIn(room);
  const { values, changed, set } = useChanges({
    title: room.title ?? room.name,
    topic: room.topic ?? "",
    open: room.open ?? false,
    default: room.default ?? false,
    owner: room.owner,
    ceiling: room.ceiling,
    retention: room.retention ?? "",
    evidence: room.evidence === "keep",
  });

  async function save(): Promise<void> {
    const { retention, evidence, ...settings } = changed;
    if (settings.title !== undefined) {
      settings.title = titleFrom(settings.title);
      await checkTitleIsNew(settings.title, room.name);
    }
    // Retention comes first, because someone who hands the room over can change nothing afterwards.
    if (retention !== undefined || evidence !== undefined) {
      // The server sets both at once, and a tab that has lost its stream may show an old value of the other.
      const stored = (await rpc("rooms_list", {})).rooms.find(({ name }) => name === room.name) ?? room;
      const choice = {
        retention: (retention ?? stored.retention) || undefined,
        evidence: (evidence ?? stored.evidence === "keep") ? "keep" : "none",
      } as const;
      await change("rooms_retention", { room: room.name, ...choice }, "rooms_list");
    }
    if (Object.keys(settings).length > 0)
      await change("rooms_update", { room: room.name, ...settings }, "rooms_list", "rooms_browse", "knowledge_search");
  }

  const ceilings = ["public", "partner", "internal", ...(values.open ? [] : ["restricted"])];
  const retentions = new Set(["", ...Object.keys(periods), room.retention ?? ""]);
  const owners = people.some(([name]) => name === room.owner) ? people : [room.owner, ...people];
  return (
    <ActionForm action="Save" run={save} close={close}>
      {isShared(room) && !isMonitor(room) && (
        <Text
          label="Name"
          required
          maxLength={roomLimits.titleCharacters}
          value={values.title}
          onChange={({ target }) => set({ title: target.value })}
        />
      )}
      {mayManage(room, me) && (
        <Text
          label="Topic"
          maxLength={roomLimits.topicCharacters}
          value={values.topic}
          onChange={({ target }) => set({ topic: target.value })}
        />
      )}
      {isOrdinary(room) && values.ceiling !== "restricted" && (
        <Access open={values.open} choose={(open) => set({ open, default: open && (room.default ?? false) })} />
      )}
      {changed.open && (
        <p className="callout warn">
          Anyone who joins can read all that was said here, and the documents that are shared with this room.
        </p>
      )}
      {values.open && me.admin && (
        <Tick
          label="Add new people to this room"
          checked={values.default}
          onChange={({ target }) => set({ default: target.checked })}
        />
      )}
      {isOrdinary(room) && (
        <Choice
          label="Owner"
          options={owners}
          value={values.owner}
          onChange={({ target }) => set({ owner: target.value })}
        />
      )}
      {changed.owner && !me.admin && <p className="callout warn">You will no longer be able to change this room.</p>}
      <Choice
        label="Data allowed"
        hint="The room's ceiling. Documents and tools that are classified above it never reach the room."
        options={ceilings.map((level) => [level, `Up to ${level}`] as const)}
        value={values.ceiling}
        disabled={!mayManage(room, me) || room.ceiling === "restricted"}
        onChange={({ target }) => set({ ceiling: target.value as Room["ceiling"] })}
      />
      {changed.ceiling === "restricted" && (
        <p className="callout warn">
          Agents with a lower ceiling can then no longer answer here. That cannot be undone.
        </p>
      )}
      <Choice
        label="Keep messages"
        options={[...retentions].map((period) => [period, describeRetention(period)] as const)}
        value={values.retention}
        onChange={({ target }) => set({ retention: target.value })}
      />
      <Tick
        label="Keep evidence"
        hint="Each message is copied to a file on the server that outlives it, and none can be edited. Only an admin can turn this off."
        checked={values.evidence}
        disabled={room.evidence === "keep" && !me.admin}
        onChange={({ target }) => set({ evidence: target.checked })}
      />
      {changed.retention && (
        <p className="callout warn">Messages already older than this are deleted at once. That cannot be undone.</p>
      )}
    </ActionForm>
  );
}
