import "../admin/admin.css";
import { CalendarClock, Repeat, Webhook } from "lucide-react";
import type { ReactNode } from "react";
import { Blank, Loaded, Row, Rows, Section, Tag } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { Action } from "../controls/Action.tsx";
import { Revealed } from "../controls/Revealed.tsx";
import { Time } from "../controls/Time.tsx";
import { labelOf, mayManage, roomLabel } from "../rooms/naming.ts";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { describeCron } from "./repeats.ts";
import { ScheduleMessage } from "./ScheduleMessage.tsx";

type Trigger = Result<"triggers_list">["triggers"][number];

/** Lists all that posts in a person's name while they are away. */
export function Scheduled(): ReactNode {
  const list = useFresh("triggers_list", {});
  const configured = list.data?.triggers.filter(({ id }) => !id) ?? [];
  const none = (
    <Blank icon={<CalendarClock />} title="Nothing is scheduled">
      Ask an agent to remind you of something, or schedule a message yourself.
    </Blank>
  );
  const rowOf = (trigger: Trigger): ReactNode => <TriggerRow key={trigger.name} trigger={trigger} />;
  return (
    <main className="pane">
      <PageHeader icon={<CalendarClock />} title="Scheduled" />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else to focus */}
      <div className="admin-page" tabIndex={0}>
        <div className="stack">
          <Section
            title="Follow-ups"
            hint="Each is posted in its owner's name, and the work that it asks for spends their budget."
            actions={<ScheduleMessage />}
          >
            <Loaded from={list}>
              {({ triggers }) => <Rows empty={none}>{triggers.filter(({ id }) => id).map(rowOf)}</Rows>}
            </Loaded>
          </Section>
          {configured.length > 0 && (
            <Section title="Schedules and webhooks" hint="These are set in wardroom.yaml, or with their agent.">
              <Rows empty={null}>{configured.map(rowOf)}</Rows>
            </Section>
          )}
        </div>
      </div>
    </main>
  );
}

function TriggerRow({ trigger }: { trigger: Trigger }): ReactNode {
  const { id, name, owner, text, cron, timezone, nextAt, url, scheduledBy, problem, refused = [] } = trigger;
  const { me, rooms } = useDirectory();
  const room = rooms.find((it) => it.name === trigger.room);
  const mayCancel = owner === me.name || (room ? mayManage(room, me) : me.admin);
  const Icon = url ? Webhook : cron ? Repeat : CalendarClock;
  return (
    <Row
      icon={<Icon />}
      title={<Revealed text={text} />}
      tags={!id && <Tag>{name}</Tag>}
      detail={
        <>
          <p>
            {cron && `${describeCron(cron)} (${timezone}), next on `}
            {nextAt ? <Time at={nextAt} withDate /> : url}
          </p>
          <p>
            {room?.agent ? "With" : "In"} {room ? labelOf(room, me) : roomLabel(trigger.room)}, as {owner}
            {scheduledBy && ` · scheduled by ${scheduledBy}`}
          </p>
          {problem && <p>It last did not run: {problem}</p>}
          {refused.map(({ cause, count, reason, lastAt }) => (
            <p key={cause}>
              {count.toLocaleString()} refused, last on <Time at={lastAt} withDate />: {reason}
            </p>
          ))}
        </>
      }
    >
      {id && mayCancel && (
        <Action
          label="Stop"
          title="Stop this follow-up?"
          run={() => change("triggers_cancel", { id }, "triggers_list")}
        >
          <p>It will not be posted{cron && " again"}, and the room will be told so.</p>
        </Action>
      )}
    </Row>
  );
}
