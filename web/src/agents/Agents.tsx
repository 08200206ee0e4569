import "../admin/admin.css";
import "./agents.css";
import type { ReactNode } from "react";
import { useFresh } from "../admin/parts/reads.ts";
import type { PageProps } from "../shell/page.ts";
import { AgentPage } from "./AgentPage.tsx";
import { NEW } from "./address.ts";
import { Directory } from "./Directory.tsx";
import { NewAgent } from "./NewAgent.tsx";

/** Everything under `#/agents`. */
export function Agents({ rest: [name, ...rest] }: PageProps): ReactNode {
  // No stream announces a new agent, so the list that every page shares is read again here.
  const { isFetching } = useFresh("agents_list", {});
  if (!name) return <Directory />;
  if (name === NEW) return <NewAgent template={rest[0]} />;
  return <AgentPage key={name} name={name} rest={rest} isListed={!isFetching} />;
}
