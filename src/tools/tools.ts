import type { Capability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";

export interface Tools {
  capabilities: Capability[];
  /** Begins to connect to the servers whose name passes `wanted`, and returns without waiting for them. */
  start(wanted?: (server: string) => boolean): void;
  close(): Promise<void>;
}

export function createTools(_core: Core): Tools {
  return { capabilities: [], start() {}, async close() {} };
}
