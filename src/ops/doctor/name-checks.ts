import { whyMentionFails } from "../../channels/triggers/obstacles.ts";
import { type Named, partiesIn } from "../../features/builder/parties.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { OPERATOR, principalRows } from "../../kernel/identity/principals.ts";
import { findMembership, roomNamed } from "../../kernel/rooms/rooms.ts";
import { type Check, warning } from "./finding.ts";

/**
 * Finds names in the configuration that match nobody. A misspelt name has no effect today, and gives a right to whoever
 * takes it later.
 */
export const names: Check = async ({ core: { store, config } }) => {
  const rows = await principalRows(store);
  const groups = rows.flatMap((row) => (JSON.parse(row.groups) as string[]).map((group) => `group:${group}`));
  const known = new Set([OPERATOR.id, "everyone", "*", "group:*", ...rows.map(({ handle }) => handle), ...groups]);
  const findings = each(partiesIn(config.current))
    .filter(([, party]) => !known.has(party) && !party.startsWith("@"))
    .map(([path, party]) => warning(`${path} names "${party}", which is nobody. Correct it, or add them.`));
  for (const [path, room] of each(roomsIn(config.current))) {
    if (room === "*" || (await roomNamed(store, room))) continue;
    findings.push(warning(`${path} names "${room}", which is no room. Correct it, or create the room.`));
  }
  for (const [name, trigger] of Object.entries(config.current.triggers)) {
    const { owner, room } = trigger;
    const isOutside = known.has(owner) && (await roomNamed(store, room)) && !(await findMembership(store, room, owner));
    const problem = isOutside
      ? `Its owner, ${owner}, is not in the room "${room}". Add them there.`
      : await whyMentionFails(store, config.current, trigger);
    if (problem) findings.push(warning(`triggers.${name} will not work as written. ${problem}`));
  }
  return findings;
};

function each(named: Named[]): [string, string][] {
  return named.flatMap(([path, names = []]) => names.map((name): [string, string] => [path, name]));
}

function roomsIn({ budgets, triggers }: Config): Named[] {
  return [
    ["budgets.rooms", Object.keys(budgets.rooms)],
    ["budgets.noticeRoom", budgets.noticeRoom ? [budgets.noticeRoom] : []],
    ...Object.entries(triggers).map(([name, { room }]): Named => [`triggers.${name}.room`, [room]]),
  ];
}
