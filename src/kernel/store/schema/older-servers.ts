import type { Dialect } from "../statement.ts";

/** A server of format 1 named its writing connection so. */
const IS_FORMAT_1 = "current_setting('application_name') ~ '^wardroom [0-9.]+ [0-9a-f]+$'";

const refuseOn = (table: string): string => `
  create trigger refuse_older_server before insert or update or delete on ${table}
  for each statement when (${IS_FORMAT_1}) execute function refuse_older_server();`;

/**
 * A server checks the format only as it starts, so the database must stop it once the format has changed. Every call
 * and job of that server writes to one of these tables. They then fail as in an outage, and it reports that it is not ready.
 */
export const olderServerTriggers = {
  sqlite: "",
  postgres: `
    create or replace function refuse_older_server() returns trigger language plpgsql as $$ begin
      if (select value from meta where name = 'format') = '1' then return null; end if;
      raise 'A newer Wardroom has upgraded this database. Stop this server, and upgrade it.'
        using errcode = 'cannot_connect_now';
    end $$;
    ${["audit", "events", "jobs", "meta", "usage"].map(refuseOn).join("")}`,
};

/** Also refuses that server a table which it writes in the background, where the new servers would miss its rows. */
export function refuseOlderServers(table: string): Record<Dialect, string> {
  return { sqlite: "", postgres: refuseOn(table) };
}
