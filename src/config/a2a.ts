import type { z } from "zod";
import { HttpUrl } from "./fields.ts";

/** The keys of an agent that runs elsewhere. */
export const a2aFields = {
  a2a: HttpUrl.optional().describe("Makes this a remote agent: its JSON-RPC endpoint."),
};

export function checkA2a(_agent: z.output<z.ZodObject<typeof a2aFields>>, _context: z.RefinementCtx): void {}
