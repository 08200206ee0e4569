import { useInfiniteQuery } from "@tanstack/react-query";
import { ChevronRight, History } from "lucide-react";
import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Outcome } from "../controls/Outcome.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Revealed } from "../controls/Revealed.tsx";
import { Time } from "../controls/Time.tsx";
import { roomLabel } from "../rooms/naming.ts";
import type { Approval } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { approvalLink } from "./links.ts";

const PAGE = 25;
const GIST_CHARACTERS = 160;

export function Decisions(): ReactNode {
  const { data, error, refetch, hasNextPage, fetchNextPage, isFetchingNextPage } = useInfiniteQuery({
    queryKey: ["decisions"],
    queryFn: ({ pageParam: before }) => rpc("approvals_history", { settled: true, before, limit: PAGE }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    // Nothing announces that an approval has expired.
    gcTime: 0,
  });
  const approvals = data?.pages.flatMap((page) => page.approvals) ?? [];
  return (
    <>
      {approvals.length > 0 && (
        <ul className="decisions" aria-label="Decisions">
          {approvals.map((approval) => (
            <Decision key={approval.id} approval={approval} />
          ))}
        </ul>
      )}
      <Problem error={error} retry={refetch} />
      {hasNextPage && (
        <button
          type="button"
          className="button"
          aria-disabled={isFetchingNextPage}
          onClick={() => isFetchingNextPage || fetchNextPage()}
        >
          Show older
        </button>
      )}
      {data && !hasNextPage && approvals.length === 0 && (
        <div className="empty">
          <History />
          <h2>No decisions yet</h2>
          <p>Calls that you asked for or could decide are kept here, with their input and who decided.</p>
        </div>
      )}
    </>
  );
}

function Decision({ approval }: { approval: Approval }): ReactNode {
  const { id, capability, caller, asker, room, state, decider, decidedAt, createdAt } = approval;
  return (
    <li>
      <a href={approvalLink(id)}>
        <Avatar name={caller} />
        <span className="grow">
          <span className="row">
            <code className="clip">{capability}</code> <Outcome state={state} />
            {decider && (state === "approved" || state === "denied") && <span className="muted">by {decider}</span>}
          </span>
          <span className="gist clip">
            <Revealed text={gistOf(approval)} />
          </span>
          <span className="muted">
            {caller}
            {asker !== caller && ` for ${asker}`}
            {room && ` in ${roomLabel(room)}`} · <Time at={decidedAt ?? createdAt} withDate />
          </span>
        </span>
        <ChevronRight />
      </a>
    </li>
  );
}

/** Enough to tell one call from the next. The shortest fields are most often the ones that name something. */
function gistOf({ input, withheld }: Approval): string {
  if (withheld) return "The input is withheld.";
  const fields = Object.entries(input ?? {}).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const gist = fields.sort((a, b) => a.length - b.length).join(", ");
  return gist.length > GIST_CHARACTERS ? `${gist.slice(0, GIST_CHARACTERS).toWellFormed()}…` : gist;
}
