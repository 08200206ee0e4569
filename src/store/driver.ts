import type { Dialect, Statement } from "./query.ts";

type Result<T> = T | Promise<T>;

export interface Connection {
  all(statement: Statement, values: unknown[]): Result<unknown[]>;
  /** Answers the number of rows that changed. */
  run(statement: Statement, values: unknown[]): Result<number>;
}

export interface Transaction extends Connection {
  execute(sql: string): Result<void>;
  /** Opens the scope that `undo` rolls back, and keeps the one before. */
  mark(): void;
  undo(): Result<void>;
  /** Returns once the data is on disk. Other servers then hear `topics`. */
  commit(topics: string[]): Result<void>;
  rollback(): Result<void>;
}

export interface Driver extends Connection {
  dialect: Dialect;
  /** One transaction at a time, across every server on the database. */
  begin(): Result<Transaction>;
  /** Hears the topics of other servers' commits; `undefined` means that some may have been missed. */
  listen(hear: (topics: string[] | undefined) => void): Result<void>;
  close(): Result<void>;
}
