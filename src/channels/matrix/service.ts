import type { Core } from "../../kernel/gate/core.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import type { Service } from "../../kernel/service.ts";
import { runWhileConfigured } from "../bridge/on-demand.ts";
import { adminCapabilities } from "./admin/capabilities.ts";
import type { AppService } from "./app-service.ts";

export interface MatrixService extends Service {
  /** Throws UNAVAILABLE unless Matrix is configured and the server runs. */
  appService(): Promise<AppService>;
}

/** Loads the application service when `matrix` is configured, and stops it when the key is removed. */
export function createMatrixService(core: Core, jobs: Jobs) {
  const { start, close, instance } = runWhileConfigured(core, {
    name: "Matrix",
    settings: () => core.config.current.matrix,
    start: async (settings) => (await import("./app-service.ts")).startAppService(core, jobs, settings),
  });
  return { capabilities: adminCapabilities(core), start, close, appService: instance } satisfies MatrixService;
}
