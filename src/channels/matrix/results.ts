import { z } from "zod";

export const SharedRoom = z.object({
  room: z.string(),
  servers: z.array(z.string()),
  invited: z.array(z.string()),
  notInvited: z
    .array(z.object({ user: z.string(), reason: z.string() }))
    .describe("The room exists all the same, and a moderator can invite them later."),
});
export type SharedRoom = z.infer<typeof SharedRoom>;
