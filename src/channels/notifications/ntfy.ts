import type { Notification } from "./channel.ts";
import type { PushConfig } from "./config.ts";
import { type Attempt, failureOf, post } from "./post.ts";
import { headlineOf } from "./wording.ts";

/** Makes one attempt. Throws UNAVAILABLE unless ntfy took the notification. */
export async function publish(
  { ntfy, token }: PushConfig,
  { topic, publicUrl }: { topic: string; publicUrl: string },
  notification: Notification,
  attempt: Attempt,
): Promise<void> {
  const { kind, id } = notification;
  const { title, path } = headlineOf(notification);
  const message = { approval: id, mention: `event ${id}`, budget: "See Usage." }[kind];
  const body = JSON.stringify({
    topic,
    title,
    message,
    click: `${publicUrl}/${path}`,
    priority: kind === "approval" ? 4 : 3,
  });
  const headers = { firebase: "no", ...(token && { authorization: `Bearer ${token}` }) };
  const answer = await post(ntfy, { headers, body }, attempt);
  if (answer.status === 200) return;
  const isRefused = answer.status === 401 || answer.status === 403;
  throw failureOf("ntfy", answer, isRefused ? "Check push.token." : "Check push.ntfy, and ntfy's own limits.");
}
