import type { Door } from "../door.ts";

export const modelDoor: Door = () => {};
