import { useRead } from "../server/cache.ts";
import type { RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

/** Returns the agent with which this person is alone in a thread: they have asked it, and nobody else has written. */
export function usePartner(root: RoomEvent | undefined, replies: RoomEvent[] | undefined): string | undefined {
  const me = useDirectory().me.name;
  const rootJob = useRead("jobs_get", { id: root?.job ?? "" }, { enabled: !!root?.job }).data;
  if (!root || !replies) return undefined;
  const messages = [root, ...replies].filter(({ type }) => type === "message");
  const asked = messages.flatMap(({ sender, jobs = [] }) => (sender === me ? jobs.map(({ agent }) => agent) : []));
  if (rootJob?.asker === me) asked.push(rootJob.agent);
  const others = new Set([...asked, ...messages.map(({ sender }) => sender).filter((sender) => sender !== me)]);
  return others.size === 1 ? asked[0] : undefined;
}

/** The mention is part of the message, so that every reader sees why the agent answered. */
export function withMention(text: string, agent: string | undefined): string {
  if (!agent) return text;
  // Code, quotations, lists and tables must begin their line.
  return `@${agent}${/^(\s|[`~>#|]|[-+*] |\d+[.)] )/.test(text) ? "\n" : " "}${text}`.trimEnd();
}
