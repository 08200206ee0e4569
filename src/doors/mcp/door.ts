import type { Door } from "../door.ts";

export const mcpDoor: Door = () => {};
