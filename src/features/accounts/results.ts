import { z } from "zod";
import { Timestamp } from "../../kernel/gate/results.ts";

export const OwnProfile = z.object({
  name: z.string(),
  kind: z.enum(["person", "agent", "operator", "matrix", "slack", "partner"]),
  admin: z.boolean(),
  groups: z.array(z.string()),
  timezone: z.string().optional(),
  email: z.string().optional(),
  offerPasskey: z
    .boolean()
    .optional()
    .describe("They have no passkey or single sign-on, and this browser can add a passkey now."),
  uploader: z.boolean().optional().describe("They are no admin, and may upload documents."),
});

export const UserList = z.object({
  users: z.array(
    z.object({
      name: z.string(),
      displayName: z
        .string()
        .optional()
        .describe("Free text, which need not be unique. Only the name identifies them."),
      avatar: z.string().optional().describe("The path at which this server serves their picture."),
      email: z.string().optional(),
      admin: z.boolean().optional(),
      disabled: z.boolean().optional(),
      held: z.boolean().optional().describe("Disabled by a restore, until an admin lets them back in."),
      suspended: z.boolean().optional().describe("Disabled until the identity provider confirms them again."),
      groups: z.array(z.string()).optional(),
      passkeys: z.int().optional().describe("How many they have, if any."),
      subject: z.string().optional().describe("Who they are at the identity provider, if they are bound to it."),
    }),
  ),
});

export const AgentList = z.object({
  agents: z.array(
    z.object({
      name: z.string(),
      description: z.string(),
      kind: z.string(),
      mayAsk: z.boolean(),
      keepTranscripts: z.string().optional().describe("How long it keeps a transcript of each job, if it does."),
      remembers: z.literal(true).optional().describe("A rule gives it a memory."),
      usesTabs: z.boolean().optional(),
      owners: z.array(z.string()).optional(),
      version: z.int().optional().describe("For an agent that was made in the app, with `approved`."),
      approved: z.boolean().optional(),
      stopped: z.string().optional().describe("Why it takes no work."),
    }),
  ),
});

export const SignInLink = z.object({ name: z.string(), link: z.string(), expiresAt: Timestamp });

export const NewToken = z.object({ id: z.string(), token: z.string(), expiresAt: Timestamp });

export const TokenList = z.object({
  tokens: z.array(
    z.object({
      id: z.string(),
      kind: z.enum(["login", "session", "api", "model", "job", "pass"]),
      label: z.string().optional().describe("What a token is for, or a session's browser."),
      createdAt: Timestamp,
      expiresAt: Timestamp,
      usedAt: Timestamp.nullable().describe("Its last use. One on another replica shows within minutes."),
      rotated: z.boolean().optional().describe("It has been replaced, and works only for the overlap."),
    }),
  ),
});

export const PasskeyList = z.object({
  passkeys: z.array(z.object({ id: z.string(), name: z.string(), createdAt: Timestamp, usedAt: Timestamp.nullable() })),
  unavailable: z.string().optional().describe("Why passkeys cannot be used on this server."),
});

export const ClientReview = z.object({
  name: z.string(),
  vouchedBy: z.string().nullable(),
  destination: z.string().nullable(),
  days: z.number(),
  capabilities: z.array(z.object({ name: z.string(), server: z.string().nullable(), asks: z.boolean() })),
});

export const ClientList = z.object({
  clients: z.array(
    z.object({
      id: z.string(),
      name: z.string(),
      destination: z.string().nullable(),
      createdAt: Timestamp,
      expiresAt: Timestamp,
    }),
  ),
});
