import { z } from "zod";

export const Answer = z.object({
  job: z.string().describe("The child job."),
  text: z.string().optional().describe("The answer. The asking job waits until there is one, so it always gets this."),
  files: z
    .array(z.object({ id: z.string(), name: z.string() }))
    .optional()
    .describe("The answer's attachments."),
});
export type Answer = z.infer<typeof Answer>;
