import {
  Activity,
  CalendarClock,
  FoldVertical,
  Info,
  Link,
  type LucideIcon,
  ShieldCheck,
  TriangleAlert,
  Users,
} from "lucide-react";
import { memo, type ReactNode } from "react";
import { ApprovalCard } from "../approvals/ApprovalCard.tsx";
import { UNTIL_EXPIRY } from "../approvals/waiting.ts";
import { Time } from "../controls/Time.tsx";
import { Checklist } from "../jobs/Checklist.tsx";
import { JobOutcome } from "../jobs/JobOutcome.tsx";
import { AddMember } from "../rooms/AddMember.tsx";
import { useRead } from "../server/cache.ts";
import type { RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { Markdown } from "./Markdown.tsx";

const icons: Record<string, LucideIcon> = {
  approval: ShieldCheck,
  decision: ShieldCheck,
  reminder: ShieldCheck,
  expiry: TriangleAlert,
  progress: Activity,
  room: Users,
  schedule: CalendarClock,
  connection: Link,
  suppressed: TriangleAlert,
  outage: TriangleAlert,
  compaction: FoldVertical,
};

/** What the server says. */
export const Notice = memo(({ event }: { event: RoomEvent }): ReactNode => {
  const { kind, job, text } = event;
  if (kind === "checklist" && !event.withheld) return <Checklist text={text} />;
  if (job && kind === "approval") return <ApprovalNotice event={event} job={job} />;
  return job && kind === "outcome" ? <JobOutcome id={job} text={text} /> : <Line event={event} />;
});

function Line({ event }: { event: RoomEvent }): ReactNode {
  const { kind = "", text, at } = event;
  const members = useDirectory().rooms.find(({ name }) => name === event.room)?.members ?? [];
  const { absent = [] } = event;
  // The warning stops being true once they are added, and they can read it themselves.
  const added = absent.filter((name) => members.includes(name));
  const words = added.reduce(
    (all, name) =>
      all.replace(new RegExp(`(?<=^| )${name} is not in this room[^.]*`), `${name} was not in this room yet`),
    text,
  );
  const look = added.length > 0 && added.length === absent.length ? "room" : kind;
  const Icon = icons[look] ?? Info;
  return (
    <div className={`notice ${look}`}>
      <Icon />
      {kind === "connection" ? (
        <Markdown text={text} />
      ) : (
        <div>
          {withCode(words)} <Time at={at} />
          {absent.map((name) => (
            <AddMember key={name} room={event.room} member={name} named />
          ))}
        </div>
      )}
    </div>
  );
}

/** A notice can quote another server's words, so of Markdown it gets only `code`. */
function withCode(text: string): ReactNode[] {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 === 0 ? part : <code key={index}>{part}</code>));
}

/**
 * The server gives the input only to the asker and the approvers. Other members get the notice alone, as does
 * everyone for a notice from before a job had one card.
 */
function ApprovalNotice({ event, job }: { event: RoomEvent; job: string }): ReactNode {
  const { data } = useRead("approvals_history", { job }, UNTIL_EXPIRY);
  const calls = event.card === job ? data?.approvals.toReversed() : undefined;
  if (!calls?.length) return <Line event={event} />;
  return (
    <div className="indented">
      <ApprovalCard calls={calls} />
    </div>
  );
}
