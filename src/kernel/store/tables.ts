import type { ApprovalTables } from "./schema/approvals.ts";
import type { AuditTables } from "./schema/audit.ts";
import type { CopyTables } from "./schema/copies.ts";
import type { GrantTables } from "./schema/grants.ts";
import type { IdentityTables } from "./schema/identity.ts";
import type { JobTables } from "./schema/jobs.ts";
import type { OutboxTables } from "./schema/outbox.ts";
import type { PauseTables } from "./schema/pauses.ts";
import type { RemovalTables } from "./schema/removals.ts";
import type { RoomTables } from "./schema/rooms.ts";
import type { SummaryTables } from "./schema/summaries.ts";
import type { UsageTables } from "./schema/usage.ts";

/**
 * Times are milliseconds since 1970, flags are 0 or 1, and structured values are JSON text.
 * Each feature adds its own tables to this interface, in its own folder.
 */
export interface Tables
  extends SummaryTables,
    ApprovalTables,
    AuditTables,
    CopyTables,
    GrantTables,
    IdentityTables,
    JobTables,
    OutboxTables,
    PauseTables,
    RemovalTables,
    RoomTables,
    UsageTables {
  meta: MetaRow;
}

export interface MetaRow {
  name: string;
  value: string;
}
