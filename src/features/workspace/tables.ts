/** Names one conversation's workspace. */
export interface WorkspaceKey {
  room: string;
  agent: string;
  /** A thread's id, an asker's handle in a shared room, or nothing in a private room. A guest has its parent job's id. */
  conversation: string;
}

/** A file or folder that a command left. */
export interface WorkspaceFileRow extends WorkspaceKey {
  id: string;
  path: string;
  /** A folder has none. */
  size: number | null;
  /** All that its job had read, with the ids of the messages. */
  provenance: string;
  /** The message that asked for its job. */
  event: number;
  /** The range of the ids of the messages that its job had read, so that a deletion finds it quickly. */
  firstRead: number;
  lastRead: number;
  writtenAt: number;
}

export interface WorkspacePartRow {
  file: string;
  /** The offset of its first byte in the file. */
  start: number;
  data: Buffer;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    workspace_files: WorkspaceFileRow;
    workspace_parts: WorkspacePartRow;
  }
}

export const workspaceTables = `
  create table workspace_files (
    id text primary key, room text not null, agent text not null, conversation text not null, path text not null,
    size bigint, provenance text not null, event bigint not null, "firstRead" bigint not null,
    "lastRead" bigint not null, "writtenAt" bigint not null
  );
  create unique index workspace_files_path on workspace_files (room, agent, conversation, path);
  create index workspace_files_read on workspace_files ("firstRead", "lastRead");
  create table workspace_parts (
    file text not null references workspace_files (id) on delete cascade, start bigint not null, data BYTES not null,
    primary key (file, start)
  );
`;
