import { z } from "zod";

/** The result of one check of a bridge's connection. */
export const Finding = z.object({ state: z.enum(["ok", "warning", "failed"]), text: z.string() });
export type Finding = z.infer<typeof Finding>;

export const ok = (text: string): Finding => ({ state: "ok", text });
export const warning = (text: string): Finding => ({ state: "warning", text });
export const failed = (text: string): Finding => ({ state: "failed", text });
