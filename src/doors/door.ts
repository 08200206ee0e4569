import type { FastifyInstance } from "fastify";
import type { Core } from "../gate/core.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { Models } from "../models/models.ts";
import type { Feed } from "../rooms/feed.ts";
import type { Tools } from "../tools/tools.ts";
import type { Authenticator } from "./authenticate.ts";

export interface DoorParts {
  core: Core;
  auth: Authenticator;
  feed: Feed;
  models: Models;
  tools: Tools;
  resumeJobsOf: Jobs["resumeJobsOf"];
}

/**
 * A door only translates: it finds the caller and calls a capability. Each has a Fastify scope of its own,
 * in which it may replace the body parser and the error handler. Host and Origin are checked before it.
 */
export type Door = (app: FastifyInstance, parts: DoorParts) => void | Promise<void>;
