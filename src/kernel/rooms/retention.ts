import { z } from "zod";
import { WardroomError } from "../errors.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { retentionChanged } from "../store/removals.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import { postNotice } from "./events.ts";
import { formatPeriod, Period, parsePeriod } from "./periods.ts";
import { RoomRetention } from "./results.ts";
import { changeRoom, RoomName, requireRoom } from "./rooms.ts";

export const retentionFields = {
  retention: Period.optional().describe(
    "Delete each message and blackboard value once it is this old, such as 12h or 30d. Default: keep them.",
  ),
  evidence: z
    .enum(["keep", "none"])
    .optional()
    .describe("Required with retention. keep: copy each message to an append-only file that outlives it."),
};

type Choice = z.output<z.ZodObject<typeof retentionFields>>;

export function retentionFrom({ retention, evidence }: Choice): Pick<RoomRow, "retentionMs" | "evidence"> {
  if (retention && !evidence) {
    throw new WardroomError(
      "INVALID_INPUT",
      "A room with retention must choose evidence: keep (a copy of each message outlives it) or none (nothing does).",
    );
  }
  return { retentionMs: retention ? parsePeriod(retention) : null, evidence: Number(evidence === "keep") };
}

export function retentionOf({ retentionMs: ms, evidence }: RoomRow): Choice {
  return {
    ...(ms && { retention: formatPeriod(ms) }),
    ...((ms || evidence === 1) && { evidence: evidence ? "keep" : "none" }),
  };
}

export function retentionCapability({ config }: Core) {
  return defineCapability({
    name: "rooms_retention",
    summary: "Set how long a room's messages are kept, those already there included. For its owner and admins.",
    effect: "write",
    access: "inPerson",
    input: z.object({ room: RoomName, ...retentionFields }),
    subject: ({ room }) => `#${room}`,
    result: RoomRetention,
    async commit({ room: name, ...choice }, { caller }, tx) {
      const { id, admin } = caller.principal;
      const before = await requireRoom(tx, caller, name, config.current);
      const room = { ...before, ...retentionFrom(choice) };
      if (!admin && id !== room.owner && !room.direct)
        throw new WardroomError("DENIED", `Only the room's owner, ${room.owner}, or an admin can change this.`);
      if (!admin && before.evidence > room.evidence)
        throw new WardroomError("DENIED", "Only an admin can stop a room's evidence. Keep evidence: keep.");
      await changeRoom(tx, room);
      await retentionChanged.record(tx, room);
      const kept = choice.retention ? `deleted after ${choice.retention}` : "kept";
      const text = `${id} set messages here to be ${kept}, ${room.evidence ? "with" : "without"} a copy as evidence.`;
      await postNotice(tx, { room: name, text, detail: { kind: "room" } });
      return retentionOf(room);
    },
  });
}
