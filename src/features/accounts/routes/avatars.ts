import { type Door, requireCaller } from "../../../http/door.ts";
import type { AvatarRow } from "../tables.ts";

/** `users_avatar`, with the image as the HTTP body in place of base64. */
export const avatarDoor: Door = (app, { core, auth }) => {
  const callerOf = requireCaller(app, (headers) => auth.caller(headers));

  app.get<{ Params: { name: string }; Querystring: { v?: string } }>("/avatars/:name", async (request, reply) => {
    const { result } = await core.gate.call(callerOf(request), "users_avatar", { name: request.params.name });
    const { mediaType, data } = result as AvatarRow;
    reply.headers({
      "content-type": mediaType,
      "content-security-policy": "sandbox; default-src 'none'",
      "x-content-type-options": "nosniff",
      "cache-control": request.query.v ? "private, max-age=31536000, immutable" : "private, no-store",
    });
    return Buffer.from(data, "base64");
  });
};
