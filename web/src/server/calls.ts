import type { Result } from "../../../src/sdk/client/calls.ts";

export type { Approval, Calls, Input, Job, Read, Receipt, Result, RoomEvent } from "../../../src/sdk/client/calls.ts";

export type Me = Result<"users_me">;
export type Room = Result<"rooms_list">["rooms"][number];
export type Agent = Result<"agents_list">["agents"][number];
export type Person = Result<"users_list">["users"][number];
export type Page = Result<"rooms_read">;
export type ThreadSummary = NonNullable<Page["threads"]>[number];
export type Unread = Result<"rooms_unread">["rooms"][number];
