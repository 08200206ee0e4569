import { Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { change, useRead } from "../server/cache.ts";
import { dayOf, End, FRESH, Holding, Holdings } from "./Holdings.tsx";

/** Shown only where a tool server acts with people's own accounts. */
export function Connections(): ReactNode {
  const read = useRead("connections_list", {}, FRESH);
  const rows = read.data?.connections.map(({ server, since, url }) => (
    <Holding
      key={server}
      icon={<Wrench />}
      name={server}
      detail={since ? `Connected ${dayOf(since)}` : "Not connected"}
    >
      {since ? (
        <End verb="Disconnect" what={server} run={() => change("connections_remove", { server }, "connections_list")}>
          Agents can no longer use your account there. The next one that needs it asks you to connect again.
        </End>
      ) : (
        <a className="button small" href={url} target="_blank" rel="noreferrer" aria-label={`Connect ${server}`}>
          Connect
        </a>
      )}
    </Holding>
  ));
  if (!rows?.length && !read.error) return null;
  return (
    <Holdings
      title="Tool connections"
      about="Services that agents use with your own account, when you ask."
      read={read}
      rows={rows}
    />
  );
}
