import type { Commands } from "./command.ts";

export const usageCommands: Commands = () => {};
