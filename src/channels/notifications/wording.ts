import type { Notification } from "./channel.ts";

/** A link to a room would show its name, so a mention's link holds only the event's id. */
export function headlineOf({ kind, id }: Pick<Notification, "kind" | "id">): { title: string; path: string } {
  if (kind === "approval") return { title: "An approval waits for you", path: `#/approvals/${id}` };
  if (kind === "mention") return { title: "You were mentioned", path: `#/mentions/${id}` };
  return { title: "A budget needs your attention", path: "#/usage" };
}
