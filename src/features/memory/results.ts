import { z } from "zod";
import { isoTime } from "../../kernel/clock.ts";
import { Classification } from "../../kernel/config/fields.ts";
import { Timestamp } from "../../kernel/gate/results.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { isStorable } from "../../kernel/store/text.ts";
import { memoryLimits } from "./limits.ts";
import type { NoteRow } from "./tables.ts";

export const NoteId = z.string().regex(/^\w{1,100}$/, "must be a note's id");
export const NoteText = z
  .string()
  .trim()
  .min(1)
  .max(memoryLimits.noteCharacters)
  .refine(isStorable, "must not hold U+0000 or half of a surrogate pair");
export const Saved = z.object({ id: z.string() });

export const Note = z.object({
  id: z.string(),
  agent: z.string(),
  person: z.string().optional().describe("For a person's note."),
  room: z.string().optional().describe("For a room's note."),
  text: z.string(),
  at: Timestamp,
  voices: z.array(z.string()).describe("The people and untrusted sources whose words shaped it."),
  level: Classification,
  shareable: z.literal(true).optional().describe("The agent may use it in any room where its person asks."),
  confirmedBy: z.string().optional().describe("The person who last wrote, edited or confirmed it."),
});
export type Note = z.infer<typeof Note>;

export function showNote(row: NoteRow): Note {
  const { id, agent, person, room, text, confirmedBy } = row;
  const { voices, level } = provenanceIn(row);
  return {
    id,
    agent,
    ...(person === null ? { room } : { person }),
    text,
    at: isoTime(row.createdAt),
    voices,
    level,
    ...(row.shareable === 1 && { shareable: true }),
    ...(confirmedBy !== null && { confirmedBy }),
  };
}
