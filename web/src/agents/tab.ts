import type { Agent, Me } from "../server/calls.ts";

export interface AgentTabProps {
  agent: Agent;
  /** The parts of the address after the tab's own path. */
  rest: string[];
}

export function mayManage(me: Me, { owners }: Agent): boolean {
  return me.admin || owners?.includes(me.name) === true;
}
