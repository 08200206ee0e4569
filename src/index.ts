export { type ErrorCode, WardroomError } from "./errors.ts";
export { createWardroom, type Wardroom, type WardroomOptions } from "./wardroom.ts";
