import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Section } from "../../admin/parts/Layout.tsx";
import { Choice, Lines, Text } from "../../controls/Inputs.tsx";
import { isShared, labelOf } from "../../rooms/naming.ts";
import { useDirectory } from "../../server/directory.ts";
import { orNone, type PartProps, type Schedule } from "../definition.ts";

const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/** The last three fields of a cron line, and their words. */
const DAYS: [string, string][] = [
  ["* * 1-5", "Every weekday"],
  ["* * *", "Every day"],
  ...WEEKDAYS.map((day, index): [string, string] => [`* * ${(index + 1) % 7}`, `Every ${day}`]),
  ["1 * *", "The first of each month"],
];
const CUSTOM = "custom";

export function Schedules({ values: { schedules = [] }, set }: PartProps): ReactNode {
  const add = (
    <button
      type="button"
      className="button small"
      onClick={() => set({ schedules: [...schedules, { cron: "0 9 * * 1-5", text: "" }] })}
    >
      <Plus /> Add a schedule
    </button>
  );
  return (
    <Section title="Schedules" hint="Ask it something at set times, in your name." actions={add}>
      {schedules.map((schedule, index) => (
        <ScheduleFields
          key={`${index} of ${schedules.length}`}
          number={index + 1}
          schedule={schedule}
          change={(next) => set({ schedules: schedules.with(index, { ...schedule, ...next }) })}
          remove={() => set({ schedules: orNone(schedules.toSpliced(index, 1)) })}
        />
      ))}
    </Section>
  );
}

function ScheduleFields(props: {
  number: number;
  schedule: Schedule;
  change(next: Partial<Schedule>): void;
  remove(): void;
}): ReactNode {
  const { number, schedule, change, remove } = props;
  const { me, rooms } = useDirectory();
  const [, minute = "0", hour = "9", days = ""] = /^(\d{1,2}) (\d{1,2}) (.+)$/.exec(schedule.cron) ?? [];
  const [wantsCustom, setCustom] = useState(false);
  const isCustom = wantsCustom || !DAYS.some(([it]) => it === days);
  const places = new Map([
    ["", "In private"],
    ...(schedule.room ? [[schedule.room, `#${schedule.room}`] as const] : []),
  ]);
  for (const room of rooms.filter(isShared)) places.set(room.name, labelOf(room, me));
  const owner =
    schedule.owner && schedule.owner !== me.name && `It asks as ${schedule.owner}. If you change it, it asks as you.`;

  function chooseDays(next: string): void {
    setCustom(next === CUSTOM);
    if (next !== CUSTOM) change({ cron: `${minute} ${hour} ${next}` });
  }
  function chooseTime(time: string): void {
    const [hours, minutes] = time.split(":").map(Number);
    if (time) change({ cron: `${minutes} ${hours} ${days}` });
  }

  return (
    <fieldset className="boxed stack tight" aria-label={`Schedule ${number}`}>
      <Lines
        label="Request"
        required
        rows={2}
        spellCheck
        value={schedule.text}
        onChange={({ target }) => change({ text: target.value })}
      />
      <div className="thirds">
        <Choice
          label="When"
          options={[...DAYS, [CUSTOM, "By a cron line"]]}
          value={isCustom ? CUSTOM : days}
          onChange={({ target }) => chooseDays(target.value)}
        />
        {isCustom ? (
          <Text
            label="Cron line"
            required
            value={schedule.cron}
            onChange={({ target }) => change({ cron: target.value })}
          />
        ) : (
          <Text
            label="At"
            type="time"
            required
            value={`${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`}
            onChange={({ target }) => chooseTime(target.value)}
          />
        )}
        <Choice
          label="Where"
          options={[...places]}
          value={schedule.room ?? ""}
          onChange={({ target }) => change({ room: target.value || undefined })}
        />
      </div>
      <div className="row">
        <span className="grow muted">
          Times are in {schedule.timezone ?? me.timezone ?? "your zone"}. {owner}
        </span>
        <button type="button" className="link" onClick={remove}>
          Remove schedule {number}
        </button>
      </div>
    </fieldset>
  );
}
