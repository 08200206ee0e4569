import type { ConfigCheck } from "../config/load.ts";
import { WardroomError } from "../errors.ts";
import type { Capability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import type { Chat } from "./chat.ts";

export interface Models {
  capabilities: Capability[];
  chat: Chat;
  /** Only when this process serves. */
  start(): Promise<void>;
  close(): Promise<void>;
}

/** Runs on every load of the configuration, and in `wardroom check`. */
export const checkModels: ConfigCheck = () => [];

export function createModels(_core: Core): Models {
  return {
    capabilities: [],
    chat: () => Promise.reject(new WardroomError("UNAVAILABLE", "No provider is built yet.")),
    async start() {},
    async close() {},
  };
}
