import { useInfiniteQuery } from "@tanstack/react-query";
import { KeyRound, Lock } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Revealed } from "../controls/Revealed.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { ExactInput } from "./ExactInput.tsx";

type Permission = Result<"approvals_permissions">["permissions"][number];

/** What was allowed always. */
export function Permissions(): ReactNode {
  const { data, error, refetch, hasNextPage, fetchNextPage, isFetchingNextPage } = useInfiniteQuery({
    queryKey: ["approvals_permissions"],
    queryFn: ({ pageParam: before }) => rpc("approvals_permissions", { before }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    // Nothing announces that a permission has ended.
    gcTime: 0,
  });
  const permissions = data?.pages.flatMap((page) => page.permissions) ?? [];
  return (
    <>
      {permissions.map((permission) => (
        <PermissionCard key={permission.id} permission={permission} />
      ))}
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
      {data && permissions.length === 0 && (
        <div className="empty">
          <KeyRound />
          <h2>Nothing is allowed always</h2>
          <p>
            On a card, an admin can choose Allow similar and then Always. That permission is listed here until it ends.
          </p>
        </div>
      )}
    </>
  );
}

function PermissionCard({ permission }: { permission: Permission }): ReactNode {
  const { id, agent, capability, holder, locked, risk, grantedBy, expiresAt } = permission;
  return (
    <section className="card" aria-label={`${agent} may use ${capability}`}>
      <div className="heading">
        <KeyRound />
        <h2>
          {agent} may use <code>{capability}</code>
          {holder && ` for ${holder}`}
        </h2>
      </div>
      <div className="call">
        <p>
          <Revealed text={risk} />
        </p>
        {!locked && <p className="callout">Its locked values still hold, but were erased or are not yours to read.</p>}
        {locked && Object.keys(locked).length > 0 && (
          <>
            <p className="locked-to">
              <Lock /> Locked to these values
            </p>
            <ExactInput input={locked} />
          </>
        )}
        <div className="row">
          <span className="grow muted">
            Allowed by {grantedBy}, until <Time at={expiresAt} withDate />
          </span>
          <Action
            label="Revoke"
            title="Revoke this permission?"
            run={() => change("approvals_revoke", { id }, "approvals_permissions")}
          >
            <p>
              {agent} will ask again before it uses {capability} after reading untrusted text.
            </p>
          </Action>
        </div>
      </div>
    </section>
  );
}
