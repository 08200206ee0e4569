import type { Core } from "../../kernel/gate/core.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import type { Feed } from "../../kernel/rooms/feed.ts";
import type { RefusalLimiter } from "../bridge/refusal-limiter.ts";
import type { SlackClient } from "./api/client.ts";
import type { SlackConfig } from "./config.ts";

/** The dependencies that all parts of the Slack app share. */
export interface SlackContext {
  core: Core;
  jobs: Jobs;
  feed: Feed;
  /** The current settings. A reload replaces them, so do not keep a copy. */
  settings: SlackConfig;
  slack: SlackClient;
  refusals: RefusalLimiter;
}
