import type { Generated } from "kysely";
import type { Classification } from "../../kernel/config/fields.ts";

/** There is one label for each distinct set of terms, so that a search checks each set once. A label never changes. */
export interface LabelRow {
  id: number;
  level: Classification;
  /** A sorted JSON list. */
  readers: string;
  trusted: number;
  /** It is the label of Wardroom's own manual, which is searched apart from the team's documents. */
  manual: number;
}

export interface SourceRow {
  id: number;
  name: string;
  label: number;
  /** The number of its current version, to which its passages belong. */
  edition: number;
  passages: number;
  digest: string;
  /** The configured folder, repository or website with which it is kept in sync. */
  folder: string | null;
  /** The file from which the operator added it by hand, or the address of a website's page. */
  path: string | null;
  /** The vector space of the model that last embedded all of it. */
  space: string | null;
  /** Rises with every change to any source, so that a server can catch up. */
  changed: number;
  updatedAt: number;
}

export interface PassageRow {
  edition: number;
  position: number;
  /** What a citation names. It survives a change elsewhere in the source. */
  key: string;
  heading: string;
  text: string;
}

export interface PartRow {
  edition: number;
  /** The position of its first passage. */
  first: number;
  postings: Buffer;
}

export interface VectorRow {
  space: string;
  edition: number;
  position: number;
  vector: Buffer | string;
}

export interface SketchRow {
  space: string;
  edition: number;
  first: number;
  /** The sketches of one part's vectors. */
  sketches: Uint8Array;
}

export interface StaleRow {
  edition: number;
  /** The first passage that has not been indexed again. */
  first: number;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    knowledge_labels: Omit<LabelRow, "id"> & { id: Generated<number>; hash: string };
    /** A removed source keeps its row, with no name, label or edition, so that other servers learn of it. */
    knowledge_sources: Omit<SourceRow, "id"> & { id: Generated<number> };
    /** The versions that no source uses, because they are still being written or were replaced. */
    knowledge_strays: { edition: Generated<number>; sweepAt: number };
    knowledge_passages: PassageRow;
    knowledge_parts: PartRow;
    knowledge_vectors: VectorRow;
    knowledge_sketches: SketchRow;
    /** The versions that an earlier format indexed. */
    knowledge_stale: StaleRow;
  }
}

export const knowledgeTables = `
  create table knowledge_labels (
    id SERIAL_KEY, level text not null, readers text not null, trusted bigint not null, hash text not null unique
  );
  create table knowledge_sources (
    id SERIAL_KEY, name text unique, label bigint, edition bigint unique, passages bigint not null, digest text not null,
    folder text, space text, changed bigint not null, "updatedAt" bigint not null
  );
  create index knowledge_sources_changed on knowledge_sources (changed, id);
  create index knowledge_sources_label on knowledge_sources (label, space);
  create index knowledge_sources_folder on knowledge_sources (folder, label) where folder is not null;
  create table knowledge_strays (edition SERIAL_KEY, "sweepAt" bigint not null);
  create table knowledge_passages (
    edition bigint not null, position bigint not null, key text not null, heading text not null, text text not null,
    primary key (edition, position)
  );
  create index knowledge_passages_key on knowledge_passages (key);
  create table knowledge_parts (
    edition bigint not null, first bigint not null, postings BYTES not null, primary key (edition, first)
  );
`;

export const manualColumn = "alter table knowledge_labels add column manual bigint not null default 0";

export const sourcePathColumn = "alter table knowledge_sources add column path text";

/** Format 1 split words in another way, and had no sketches. The server indexes its sources again in the background. */
export const searchIndexTables = `
  create table knowledge_sketches (
    space text not null, edition bigint not null, first bigint not null, sketches BYTES not null,
    primary key (space, edition, first),
    foreign key (edition, first) references knowledge_parts on delete cascade
  );
  create index knowledge_sketches_part on knowledge_sketches (edition, first);
  create table knowledge_stale (edition INTEGER_KEY, first bigint not null);
`;

export const staleEditions =
  "insert into knowledge_stale select edition, 0 from knowledge_sources where edition is not null";

/** Made when an embedding model is first used, because on PostgreSQL its type is pgvector's. */
export function vectorTable(type: string): string {
  return `
    create table if not exists knowledge_vectors (
      space text not null, edition bigint not null, position bigint not null, vector ${type} not null,
      primary key (space, edition, position),
      foreign key (edition, position) references knowledge_passages on delete cascade
    );
    create index if not exists knowledge_vectors_passage on knowledge_vectors (edition, position);
  `;
}
