import { z } from "zod";
import { Handle } from "../../../kernel/config/fields.ts";
import { defineCapability } from "../../../kernel/gate/capability.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { Finding } from "../../bridge/results.ts";
import { type MatrixConfig, Mxid, requireMatrixConfig } from "../config.ts";
import type { Homeserver } from "../homeserver/client.ts";
import { SharedRoom } from "../results.ts";

/** Returns the capabilities with which an admin checks the homeserver and creates shared rooms. */
export function adminCapabilities(core: Core) {
  async function connected<T>(use: (matrix: MatrixConfig, homeserver: Homeserver) => Promise<T>): Promise<T> {
    const matrix = requireMatrixConfig(core.config.current);
    const homeserver = new (await import("../homeserver/client.ts")).Homeserver(() => matrix, core.clock);
    return use(matrix, homeserver).finally(() => homeserver.close());
  }

  return [
    defineCapability({
      name: "matrix_doctor",
      summary: "Check the connection to the homeserver in both directions, and say what is wrong.",
      effect: "read",
      access: "admins",
      input: z.object({}),
      result: z.object({ healthy: z.boolean(), findings: z.array(Finding) }),
      async run() {
        const { examine } = await import("./doctor.ts");
        const findings = await connected((matrix, homeserver) => examine(core, matrix, homeserver));
        return { healthy: findings.every(({ state }) => state !== "failed"), findings };
      },
    }),
    defineCapability({
      name: "matrix_federate",
      summary: "Make a new Matrix room to share with partners: invite-only, closed to other servers, without history.",
      effect: "write",
      access: "admins",
      input: z.object({
        name: z.string().trim().min(1).max(100).describe("The name that Matrix clients show."),
        invite: z.array(Mxid).max(100).describe("Partners' users, and the local users who moderate the room."),
        agents: z.array(Handle).max(100).default([]).describe("Agents to invite, by handle."),
      }),
      subject: ({ invite, agents }) => [...invite, ...agents],
      result: SharedRoom,
      async run(plan) {
        const { federate } = await import("./federate.ts");
        return connected((matrix, homeserver) => federate(core.config.current, matrix, homeserver, plan));
      },
    }),
  ];
}
