import type { Commands } from "./command.ts";

export const toolCommands: Commands = () => {};
