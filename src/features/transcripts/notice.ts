import type { Core } from "../../kernel/gate/core.ts";
import { eventByKey, postNotice, SERVER } from "../../kernel/rooms/events.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import { periodInWords } from "../../kernel/wording.ts";

/**
 * The app shows above each room which agents keep transcripts. A room that people read in another system gets a notice
 * instead, before the agent's first transcript there and again if the period changes.
 */
export async function announceTranscripts(
  { store, config }: Core,
  { room, agent }: JobRow,
  period: string,
): Promise<void> {
  if (!config.current.channels.some((channel) => channel.showsRoom?.(room))) return;
  const key = `transcripts:${agent}:${period}`;
  if (await eventByKey(store, room, SERVER, key)) return;
  const text =
    `${agent} keeps transcripts of its work here for ${periodInWords(period)}, with the messages that it reads. ` +
    "Whoever asked, and the agent's owners in this room, can open them in Wardroom.";
  await store.write((tx) => postNotice(tx, { room, key, text, detail: { kind: "room" } }));
}
