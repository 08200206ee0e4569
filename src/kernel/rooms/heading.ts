import { z } from "zod";
import type { Classification } from "../config/fields.ts";
import { WardroomError } from "../errors.ts";
import { mayRead } from "../gate/audience.ts";
import { lowestCeiling, type Provenance } from "../gate/provenance.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import { isStorable } from "../store/text.ts";
import { roomLimits } from "./limits.ts";

// A room's heading is its name, its title and its topic.

/** Control characters, line breaks, and the marks that make the text after them run the other way. */
const NOT_IN_A_LINE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/u;

const line = (characters: number) =>
  z
    .string()
    .trim()
    .max(characters)
    .refine((text) => isStorable(text) && !NOT_IN_A_LINE.test(text), "must be one line, without control characters");

export const Title = line(roomLimits.titleCharacters).describe("What people call it, in any script. Empty: its name.");
export const Topic = line(roomLimits.topicCharacters).describe("What it is for, as plain text. Empty: nothing.");

export function headingOf({ name, title, topic }: RoomRow): { name: string; title?: string; topic?: string } {
  return { name, ...(title && { title }), ...(topic && { topic }) };
}

/** A heading is withheld from nobody, so a job may write one only while every person may read what it has read. */
export function checkHeadingMayBeShown(room: string, ceiling: Classification, provenance: Provenance): void {
  if (mayRead({ ceiling: lowestCeiling(ceiling, "internal"), viewers: [], openRoom: room }, provenance)) return;
  throw new WardroomError(
    "DENIED",
    "This job has read something that not everyone may read. Create a closed room, without a title or a topic.",
  );
}
