import type { Core } from "../../kernel/gate/core.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import type { RefusalLimiter } from "../bridge/refusal-limiter.ts";
import type { MatrixConfig } from "./config.ts";
import type { Homeserver } from "./homeserver/client.ts";
import type { VirtualUsers } from "./homeserver/virtual-users.ts";

/** The dependencies that all parts of the application service share. */
export interface MatrixContext {
  core: Core;
  jobs: Jobs;
  /** The current settings. A reload replaces them, so do not keep a copy. */
  settings: MatrixConfig;
  homeserver: Homeserver;
  users: VirtualUsers;
  refusals: RefusalLimiter;
}
