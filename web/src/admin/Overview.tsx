import type { ReactNode } from "react";
import { ConnectModel } from "../agents/ConnectModel.tsx";
import { isStuck, MOST_JOBS } from "./Jobs.tsx";
import { Pauses } from "./Pauses.tsx";
import { adminLink } from "./parts/address.ts";
import { counted, Section } from "./parts/Layout.tsx";
import { useFresh, useWatched } from "./parts/reads.ts";

const DAY_MS = 86_400_000;

export function Overview(): ReactNode {
  const jobs = useWatched("jobs_list", { limit: MOST_JOBS });
  const tools = useWatched("tools_health", {});
  const flags = useFresh("monitor_flags", {});
  const grants = useFresh("grants_list", {});
  const stuck = jobs.data?.jobs.filter(isStuck).length;
  return (
    <>
      <ConnectModel />
      <Section title="Needs attention">
        <div className="tiles">
          <Tile to="jobs" title="Stuck jobs" count={stuck} error={jobs.error}>
            and {((jobs.data?.jobs.length ?? 0) - (stuck ?? 0)).toLocaleString()} under way
          </Tile>
          <Tile
            to="tools"
            title="Tool problems"
            count={tools.data?.servers.filter((it) => it.state === "down" || it.warnings.length > 0).length}
            error={tools.error}
          >
            among {counted(tools.data?.servers.length ?? 0, "server")}
          </Tile>
          <Tile
            to="monitor"
            title="Monitor flags"
            count={flags.data?.flags.filter(({ at }) => Date.parse(at) > Date.now() - DAY_MS).length}
            error={flags.error}
          >
            in the last day
          </Tile>
          <Tile
            to="grants"
            title="Live grants"
            count={grants.data?.grants.filter(({ state }) => state === "live").length}
            error={grants.error}
          >
            held by agents now
          </Tile>
        </div>
      </Section>
      <Pauses />
    </>
  );
}

function Tile(props: {
  to: string;
  title: string;
  count?: number;
  error: Error | null;
  children: ReactNode;
}): ReactNode {
  const { to, title, error, children } = props;
  const count = error ? undefined : props.count;
  return (
    <a href={adminLink(to)} className={count || error ? "raised" : undefined}>
      {title} <strong>{count ?? "–"}</strong>{" "}
      <span className="muted">{count !== undefined ? children : error ? "could not be read" : "reading…"}</span>
    </a>
  );
}
