import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { attemptLimit } from "../../features/accounts/routes/attempt-limit.ts";
import type { DoorParts } from "../../http/door.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { EmailAddress } from "../../kernel/identity/email-addresses.ts";
import type { Email } from "./service.ts";

const Request = z.object({ email: EmailAddress });

/** The answer is the same for every address, so that nobody learns who has an account. */
export function signInByEmailDoor(app: FastifyInstance, { core, admission }: DoorParts, email: Email): void {
  admission.guard(app, { senderOf: () => "(strangers)" });
  app.post("/sign-in/email", attemptLimit(core, "mails"), async ({ body }) => {
    if (!core.config.current.email?.signInLinks)
      throw new WardroomError("DENIED", "This server does not send sign-in links. Ask an admin for one.");
    const request = Request.safeParse(body).data;
    if (!request) throw new WardroomError("INVALID_INPUT", "That is not an email address.");
    email.requestSignInLink(request.email);
    return {};
  });
}
