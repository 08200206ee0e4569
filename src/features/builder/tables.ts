export interface StoredAgentRow {
  name: string;
  /** The version in force. It is 0 once the agent is deleted. */
  version: number;
  /** A counter: the row that changed last has the highest value. */
  revision: number;
}

export interface AgentVersionRow {
  name: string;
  version: number;
  /** A `Definition`, as JSON. */
  definition: string;
  /** A JSON list of the people whose changes it holds, since the last version that an admin approved. */
  editors: string;
  /** The person whose bounds apply to it: its publisher, unless that is an admin who gave it nothing new. */
  sponsor: string;
  publishedBy: string;
  publishedAt: number;
  approvedBy: string | null;
  /** The version that it is a copy of, after a roll-back. */
  restoredFrom: number | null;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    stored_agents: StoredAgentRow;
    agent_versions: AgentVersionRow;
  }
}

export const builderTables = `
  create table stored_agents (name text primary key, version bigint not null, revision bigint not null);
  create index stored_agents_revision on stored_agents (revision);
  create table agent_versions (
    name text not null, version bigint not null, definition text not null, editors text not null,
    sponsor text not null, "publishedBy" text not null, "publishedAt" bigint not null, "approvedBy" text,
    "restoredFrom" bigint, primary key (name, version)
  );
`;
