import type { Door } from "./door.ts";

export const connectionDoor: Door = () => {};
