import { ECDH, hash } from "node:crypto";
import { z } from "zod";
import { HttpUrl } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { personRow } from "../../kernel/identity/principals.ts";
import { columns, query } from "../../kernel/store/query.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { pushLimits } from "./limits.ts";
import type { DeviceRow } from "./tables.ts";
import { isPushService } from "./web-push.ts";

const all = query((db) => db.selectFrom("push_devices").select(["id", "handle", "createdAt"]));
const byId = query((db, $: { id: string }) => db.selectFrom("push_devices").selectAll().where("id", "=", $.id));
const ofPerson = query((db, $: { handle: string }) =>
  db.selectFrom("push_devices").select("id").where("handle", "=", $.handle).orderBy("createdAt", "desc"),
);
const insert = query((db, $: DeviceRow) =>
  db.insertInto("push_devices").values(columns($, "id", "handle", "endpoint", "p256dh", "auth", "createdAt")),
);
const remove = query((db, $: { id: string }) => db.deleteFrom("push_devices").where("id", "=", $.id));

export function allDevices(reader: Reader): Promise<Pick<DeviceRow, "id" | "handle" | "createdAt">[]> {
  return reader.all(all, {});
}

export function findDevice(reader: Reader, id: string): Promise<DeviceRow | undefined> {
  return reader.get(byId, { id });
}

export async function removeDevice(tx: Tx, id: string): Promise<void> {
  await tx.run(remove, { id });
}

/** An address is a secret of its browser, so logs and the outbox name a device by its hash. */
export function deviceId(endpoint: string): string {
  return hash("sha256", endpoint, "base64url").slice(0, 22);
}

function isPublicKey(key: string): boolean {
  try {
    return ECDH.convertKey(key, "prime256v1", "base64url", "base64url") === key;
  } catch {
    return false;
  }
}

export const Endpoint = HttpUrl.max(4000).describe("The `endpoint` of the browser's push subscription.");

export function deviceCapabilities({ config }: Core) {
  return [
    defineCapability({
      name: "push_add_device",
      summary: "Have this browser or installed app notified by Web Push, also while it is closed.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        endpoint: Endpoint,
        keys: z.object({
          p256dh: z.string().max(100).refine(isPublicKey, "must be an uncompressed P-256 key, in base64url"),
          auth: z.string().regex(/^[\w-]{22}$/, "must be 16 bytes, in base64url"),
        }),
      }),
      result: Empty,
      async commit({ endpoint, keys }, { caller }, tx) {
        const { handle } = await personRow(tx, caller.principal.id);
        if (!isPushService(endpoint, config.current)) {
          const message = `This browser uses the push service ${new URL(endpoint).origin}. The operator can add it to webPush.services.`;
          throw new WardroomError("DENIED", message);
        }
        const id = deviceId(endpoint);
        // A browser belongs to whoever subscribed in it last.
        await removeDevice(tx, id);
        for (const old of (await tx.all(ofPerson, { handle })).slice(pushLimits.devices - 1))
          await removeDevice(tx, old.id);
        await tx.run(insert, { id, handle, endpoint, ...keys, createdAt: tx.now });
      },
    }),
    defineCapability({
      name: "push_remove_device",
      summary: "End Web Push to one of your browsers or, given none, to all of them.",
      effect: "write",
      access: "inPerson",
      input: z.object({ endpoint: Endpoint.optional() }),
      result: Empty,
      async commit({ endpoint }, { caller }, tx) {
        for (const { id } of await tx.all(ofPerson, { handle: caller.principal.id }))
          if (!endpoint || id === deviceId(endpoint)) await removeDevice(tx, id);
      },
    }),
  ];
}

export async function devicesOf(reader: Reader, handle: string): Promise<string[]> {
  return (await reader.all(ofPerson, { handle })).map(({ id }) => id);
}
