import { z } from "zod";
import { Timestamp } from "../../kernel/gate/results.ts";

export const Rating = z.enum(["up", "down"]);
export type Rating = z.infer<typeof Rating>;

export const OwnRating = z.object({
  id: z.int().describe("The reply's id."),
  rating: Rating,
  comment: z.string(),
  share: z.boolean(),
});

export const Feedback = z.object({
  rating: Rating,
  at: Timestamp,
  text: z
    .object({
      from: z.string(),
      comment: z.string(),
      request: z.string(),
      reply: z.string(),
      room: z.string().optional().describe("Only if you are in it."),
      message: z.int(),
      thread: z.int().optional(),
      transcript: z.string().optional().describe("The job's id, if you may open its transcript."),
    })
    .optional()
    .describe("Absent if you may not read the reply."),
});
export type Feedback = z.infer<typeof Feedback>;
