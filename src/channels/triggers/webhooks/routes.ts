import type { FastifyInstance } from "fastify";
import type { DoorParts } from "../../../http/door.ts";
import { webhookLimits } from "../limits.ts";
import type { Triggers } from "../service.ts";

export function webhookDoor(app: FastifyInstance, { admission }: DoorParts, triggers: Triggers): void {
  // A signature covers the raw body, so the sender is unknown until the body is read. It is not parsed before that.
  admission.guard(app, { senderOf: () => "(strangers)", read: (bytes) => bytes });

  app.post<{ Params: { name: string }; Body: Buffer | undefined }>(
    "/hooks/:name",
    {
      bodyLimit: webhookLimits.payloadBytes,
      // Such a delivery never reaches the handler.
      async onResponse({ params }, { statusCode }) {
        if (statusCode === 413) triggers.refusals.record(params.name, "size", "Its body is over 1 MiB.");
      },
    },
    ({ params, headers, body = Buffer.alloc(0) }) => {
      const texts = Object.entries(headers).map(([name, value]) => [name, String(value)]);
      return triggers.receive(params.name, { headers: Object.fromEntries(texts), body });
    },
  );
}
