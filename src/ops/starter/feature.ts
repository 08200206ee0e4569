import { z } from "zod";
import { defineFeature } from "../../feature.ts";
import { defineCapability, wholeInstallation } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Connection } from "./connection.ts";

/** Lets an admin replace the starter's scripted model from the app. */
export const starterFeature = defineFeature({ create: ({ core }) => ({ capabilities: setupCapabilities(core) }) });

function setupCapabilities(core: Core) {
  const load = () => import("./first-model.ts");
  return [
    defineCapability({
      name: "configuration_setup",
      summary: "Say whether every model is still scripted, and whether a real one can be connected from here.",
      effect: "read",
      access: "admins",
      input: z.object({}),
      result: z.object({
        scripted: z.boolean(),
        obstacle: z.string().optional().describe("Why `configuration_connect` would refuse."),
        providers: z.array(z.object({ provider: z.string(), title: z.string(), model: z.string().optional() })),
      }),
      run: async () => (await load()).describeSetup(core),
    }),
    defineCapability({
      name: "configuration_connect",
      summary:
        "Put a real model in place of the scripted one, after trying it. It works only while every model is scripted.",
      effect: "write",
      access: "admins",
      input: Connection,
      subject: wholeInstallation,
      result: z.object({ agents: z.array(z.string()).describe("The file's agents that now run on it.") }),
      run: async (connection) => (await load()).connectFirstModel(core, connection),
    }),
  ];
}
