import { defineFeature } from "../../feature.ts";
import { emailChannel } from "./channel.ts";
import { emailConfig } from "./config.ts";
import { createEmail } from "./service.ts";

/** Mail over SMTP: invitations and sign-in links, and the notifications that channels/notifications finds. */
export const emailFeature = defineFeature({
  config: emailConfig,
  channel: emailChannel,
  create: ({ core }) => createEmail(core),
  async routes(email) {
    const { signInByEmailDoor } = await import("./routes.ts");
    return { doors: [(app, parts) => signInByEmailDoor(app, parts, email)] };
  },
});
