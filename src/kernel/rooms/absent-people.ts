import { agentNamed, type Config } from "../config/schema.ts";
import { query } from "../store/query.ts";
import type { Tx } from "../store/transaction.ts";
import { postNotice } from "./events.ts";
import { roomLimits } from "./limits.ts";

interface Addressed {
  room: string;
  sender: string;
  mentioned: string[];
}

/** Other chat apps notify a whole room at these names, so their writer believes that everyone has been told. */
const WHOLE_ROOM = ["here", "channel", "everyone"];

const personIn = query((db, $: { room: string; handle: string }) =>
  db
    .selectFrom("principals")
    .leftJoin("members", (join) => join.onRef("members.handle", "=", "principals.handle").on("room", "=", $.room))
    .select(["disabled", "room"])
    .where("principals.handle", "=", $.handle)
    .where("kind", "=", "person"),
).with({ cached: true });

/** Returns the names that may be those of people whom the sender expects to read the message. */
function addresseesOf({ room, sender, mentioned }: Addressed, config: Config): string[] {
  // A private room's name is made of its two members. With an agent, one speaks of other people and not to them.
  const pair = room.includes("~") && room.split("~").includes(sender) ? room.split("~") : [];
  if (pair.some((name) => agentNamed(config, name))) return [];
  const names = [...new Set([...pair, ...mentioned])].filter((name) => name !== sender && !agentNamed(config, name));
  return names.slice(0, roomLimits.absentPeople);
}

export function prefetchAddressees(tx: Tx, message: Addressed, config: Config): unknown[] {
  return addresseesOf(message, config).map((handle) => tx.get(personIn, { room: message.room, handle }));
}

/** Posts a notice if a message is meant for people who will not see it. */
export async function noticeAbsentPeople(
  tx: Tx,
  message: Addressed & { thread: number | null },
  config: Config,
): Promise<void> {
  const { room, thread } = message;
  const [disabled, absent, nobody]: [string[], string[], string[]] = [[], [], []];
  for (const handle of addresseesOf(message, config)) {
    const person = await tx.get(personIn, { room, handle });
    if (person?.disabled) disabled.push(handle);
    else if (person && !person.room) absent.push(handle);
    else if (!person && WHOLE_ROOM.includes(handle)) nobody.push(handle);
  }
  const text = [
    ...absent.map((handle) => `${handle} is not in this room, so they will not see this.`),
    ...disabled.map((handle) => `${handle}'s account is disabled, so they will not see this.`),
    ...nobody.map((name) => `\`@${name}\` notifies nobody. Mention people by name.`),
  ].join(" ");
  if (text)
    await postNotice(tx, { room, thread, text, detail: { kind: "suppressed", ...(absent.length > 0 && { absent }) } });
}

const newestInMainLine = query((db, $: { room: string }) =>
  db
    .selectFrom("events")
    .select(["id", "type", "detail"])
    .where("room", "=", $.room)
    .where("thread", "is", null)
    .orderBy("id", "desc")
    .limit(roomLimits.missedMentionEvents),
);
const setSeen = query((db, $: { room: string; handle: string; seen: number }) =>
  db.updateTable("members").set({ seen: $.seen }).where("room", "=", $.room).where("handle", "=", $.handle),
);

/** For someone who has just been added: a recent message that mentioned them while they were absent becomes unread. */
export async function showMissedMention(tx: Tx, room: string, handle: string): Promise<void> {
  const events = await tx.all(newestInMainLine, { room });
  const notice = events.find(
    ({ type, detail }) => type === "notice" && JSON.parse(detail ?? "{}").absent?.includes(handle),
  );
  const mention = notice && events.find(({ id, type }) => type === "message" && id < notice.id);
  if (mention) await tx.run(setSeen, { room, handle, seen: mention.id - 1 });
}
