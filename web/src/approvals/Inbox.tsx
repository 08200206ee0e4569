import { ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { Time } from "../controls/Time.tsx";
import { useRead } from "../server/cache.ts";
import type { Approval } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { roomLink } from "../shell/route.ts";
import { ApprovalCard } from "./ApprovalCard.tsx";

const MOST_SETTLED = 20;

export function Inbox(): ReactNode {
  const { data, error, refetch } = useRead("approvals_list", {});
  const history = useRead("approvals_history", {}).data?.approvals ?? [];
  const settled = history.filter(({ state }) => state !== "pending").slice(0, MOST_SETTLED);
  return (
    <main className="pane">
      <PageHeader icon={<ShieldCheck />} title="Approvals" />
      <div className="inbox">
        <div className="stack">
          <Problem error={error} retry={refetch} />
          <Cards approvals={data?.approvals ?? []} />
          {data?.approvals.length === 0 && (
            <div className="empty">
              <ShieldCheck />
              <h2>Nothing is waiting for you</h2>
              <p>When a call needs your approval it appears here with its exact input, wherever it was asked.</p>
            </div>
          )}
          {settled.length > 0 && <h2 className="muted">Recently settled</h2>}
          <Cards approvals={settled} />
        </div>
      </div>
    </main>
  );
}

function Cards({ approvals }: { approvals: Approval[] }): ReactNode {
  const firsts = approvals.filter(({ card }, index) => approvals.findIndex((it) => it.card === card) === index);
  return firsts.map((first) => (
    <ApprovalCard
      key={first.card}
      calls={approvals.filter(({ card }) => card === first.card)}
      where={<Origin approval={first} />}
    />
  ));
}

function Origin({ approval: { room, createdAt } }: { approval: Approval }): ReactNode {
  const joined = useDirectory().rooms.some(({ name }) => name === room);
  const name = room?.includes("~") ? "a private room" : `#${room}`;
  return (
    <>
      {room ? <>in {joined ? <a href={roomLink(room)}>{name}</a> : name}</> : "outside a job"} ·{" "}
      <Time at={createdAt} withDate />
    </>
  );
}
