import { defineFeature } from "../../feature.ts";
import { emptyTable } from "../../kernel/store/restore-steps.ts";
import { refuseOlderServers } from "../../kernel/store/schema/older-servers.ts";
import { pushChannel } from "./channel.ts";
import { pushConfig } from "./config.ts";
import { createNotifications } from "./service.ts";
import { devicesAndChoices, pushTables } from "./tables.ts";

/** Tells people of approvals, mentions and budgets while they are away: through ntfy, by Web Push and by email. */
export const notificationsFeature = defineFeature({
  prefixes: ["push"],
  config: pushConfig,
  migrations: { 1: [pushTables], 2: [devicesAndChoices, refuseOlderServers("push_approvals")] },
  channel: pushChannel,
  afterRestore: [emptyTable("push_subscribers"), emptyTable("push_devices")],
  create: ({ core, jobs }) => createNotifications(core, jobs.presence),
});
