import { Plug } from "lucide-react";
import type { ReactNode } from "react";
import { useRead, useWrite } from "../server/cache.ts";
import { dayOf, End, FRESH, Holding, Holdings } from "./Holdings.tsx";

export function Clients(): ReactNode {
  const read = useRead("clients_list", {}, FRESH);
  const revoke = useWrite("clients_revoke", "clients_list");
  const rows = read.data?.clients.map(({ id, name, destination, createdAt, expiresAt }) => (
    <Holding
      key={id}
      icon={<Plug />}
      name={name}
      detail={`${destination ?? "On your computer"} · connected ${dayOf(createdAt)} · until ${dayOf(expiresAt)}`}
    >
      <End verb="Disconnect" what={name} run={() => revoke.mutateAsync({ id })}>
        It loses access at once, and must ask you again.
      </End>
    </Holding>
  ));
  return (
    <Holdings title="Connected apps" about="MCP clients that you have let act as you." read={read} rows={rows}>
      To connect one, give it the address <code>{location.origin}/mcp</code>
    </Holdings>
  );
}
