import { defineFeature } from "../../feature.ts";
import { refuseOlderServers } from "../../kernel/store/schema/older-servers.ts";
import { matrixRestoreSteps } from "./after-restore.ts";
import { matrixChannel } from "./channel.ts";
import { matrixConfig } from "./config.ts";
import { createMatrixService } from "./service.ts";
import { matrixTables, sharedOutboxMigration } from "./tables.ts";

/** Rooms on a Matrix homeserver, in which agents take part. */
export const matrixFeature = defineFeature({
  prefixes: ["matrix"],
  config: matrixConfig,
  channel: matrixChannel,
  migrations: { 1: [matrixTables], 2: [refuseOlderServers("matrix_outbox"), { rows: sharedOutboxMigration }] },
  afterRestore: matrixRestoreSteps,
  create: ({ core, jobs }) => createMatrixService(core, jobs),
  async routes(matrix) {
    const { matrixDoor } = await import("./routes.ts");
    return { doors: [(app, parts) => matrixDoor(app, parts, matrix)] };
  },
});
