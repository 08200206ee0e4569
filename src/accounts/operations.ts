import { z } from "zod";
import type { Checkpoints } from "../audit/checkpoints.ts";
import { verifyAudit } from "../audit/verify.ts";
import { type Capability, defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";

export function operationCapabilities({ store, keys }: Core, checkpoints: Checkpoints): Capability[] {
  return [
    defineCapability({
      name: "audit_verify",
      summary: "Check the audit chain against its signed checkpoints.",
      effect: "read",
      access: "admins",
      input: z.object({}),
      run: () => verifyAudit(store, keys.chain, checkpoints),
    }),
  ];
}
