import type { Commands } from "./command.ts";

export const connectCommands: Commands = () => {};
