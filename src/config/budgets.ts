import { z } from "zod";

export const Budget = z.strictObject({
  tokensPerDay: z.int().nonnegative().optional(),
  tokensPerMonth: z.int().nonnegative().optional(),
  usdPerDay: z.number().nonnegative().optional(),
  usdPerMonth: z.number().nonnegative().optional(),
});

export const Budgets = z.strictObject({}).prefault({});
