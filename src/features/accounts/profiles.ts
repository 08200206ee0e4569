import { hash } from "node:crypto";
import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { reservedHandles } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { personRow, principalRow } from "../../kernel/identity/principals.ts";
import { columns, query } from "../../kernel/store/query.ts";
import { defineRemoval } from "../../kernel/store/removals.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { resolveOwner } from "./access.ts";
import { accountLimits } from "./limits.ts";
import type { AvatarRow } from "./tables.ts";

// A display name is someone's free text, and two people can have the same one. So it is not part of a `Principal`, and
// only capabilities that no model can be given return it. Approvals and the audit log name people by their handles.

/** The two joiners are allowed, because Persian, Indic scripts and emoji are spelled with them. */
const HIDDEN_CHARACTER = /(?![\u200c\u200d])[\p{Cc}\p{Cf}\p{Cs}\u2800\u115f\u1160\u3164\uffa0]/u;

export const DisplayName = z
  .string()
  .overwrite((name) => name.normalize().replace(/\s+/g, " ").trim())
  .max(accountLimits.displayNameCharacters)
  .refine((name) => /[\p{L}\p{N}]/u.test(name), "must have a letter or a digit")
  .refine((name) => !HIDDEN_CHARACTER.test(name), "must have no hidden characters")
  .refine((name) => !name.normalize("NFKC").includes("@"), "must have no @, which marks a handle");

/** How each accepted kind of image begins, as Latin-1 text. SVG is left out, because it can hold a script. */
const signatures = { "image/png": /^\x89PNG/, "image/jpeg": /^\xff\xd8\xff/, "image/webp": /^RIFF.{4}WEBP/s };

const updateName = query((db, $: { handle: string; displayName: string | null }) =>
  db.updateTable("principals").set(columns($, "displayName")).where("handle", "=", $.handle),
);
const insertAvatar = query((db, $: AvatarRow) =>
  db.insertInto("avatars").values(columns($, "handle", "digest", "mediaType", "data")),
);
const deleteAvatar = query((db, $: { handle: string }) => db.deleteFrom("avatars").where("handle", "=", $.handle));
const avatarOf = query((db, $: { handle: string }) =>
  db.selectFrom("avatars").select(["mediaType", "data"]).where("handle", "=", $.handle),
);
const allAvatars = query((db) => db.selectFrom("avatars").select(["handle", "digest"]));

/** Returns the handle of someone else that this name spells, whatever its letter case and width. */
export async function handleImitatedBy(reader: Reader, name: string, owner: string): Promise<string | undefined> {
  const spelled = name
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .trim()
    .toLowerCase();
  if (spelled === owner) return undefined;
  return reservedHandles.includes(spelled) || (await principalRow(reader, spelled)) ? spelled : undefined;
}

export async function setDisplayName(tx: Tx, handle: string, displayName: string | null): Promise<void> {
  const imitated = displayName && (await handleImitatedBy(tx, displayName, handle));
  if (imitated)
    throw new WardroomError(
      "CONFLICT",
      `"${displayName}" could be taken for @${imitated}. Add a surname or an initial.`,
    );
  await tx.run(updateName, { handle, displayName });
  tx.signal("people");
}

export const avatarRemoved = defineRemoval("avatar", { handle: z.string() });

export async function setAvatar(tx: Tx, handle: string, data: string | null): Promise<void> {
  if (await tx.run(deleteAvatar, { handle })) await avatarRemoved.record(tx, { handle });
  tx.signal("people");
  if (data === null) return;
  const bytes = Buffer.from(data, "base64");
  if (bytes.length > accountLimits.avatarBytes)
    throw new WardroomError("INVALID_INPUT", `An avatar can have at most ${accountLimits.avatarBytes / 1024} KiB.`);
  const start = bytes.toString("latin1", 0, 12);
  const [mediaType] = Object.entries(signatures).find(([, signature]) => signature.test(start)) ?? [];
  if (!mediaType) throw new WardroomError("INVALID_INPUT", "An avatar must be a PNG, JPEG or WebP image.");
  await tx.run(insertAvatar, { handle, digest: hash("sha256", bytes).slice(0, 16), mediaType, data });
}

/** Returns the path of each person's avatar. It changes with the image, so a browser can keep what it has fetched. */
export async function avatarPaths(reader: Reader): Promise<Map<string, string>> {
  const rows = await reader.all(allAvatars, {});
  return new Map(rows.map(({ handle, digest }) => [handle, `/avatars/${handle}?v=${digest}`]));
}

export function profileCapabilities({ store }: Core) {
  return [
    defineCapability({
      name: "users_profile",
      summary: "Change a display name or an avatar. What is left out stays as it is, and null removes it.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        name: Handle.optional().describe("Default: you. Only an admin may name another."),
        displayName: DisplayName.nullable().optional(),
        avatar: z.base64().nullable().optional().describe("A small PNG, JPEG or WebP image, in base64."),
      }),
      subject: ({ name }, caller) => name ?? caller.principal.id,
      result: Empty,
      async commit({ name, displayName, avatar }, { caller }, tx) {
        const { handle } = await personRow(tx, resolveOwner(caller, "profile", name));
        if (displayName !== undefined) await setDisplayName(tx, handle, displayName);
        if (avatar !== undefined) await setAvatar(tx, handle, avatar);
      },
    }),
    defineCapability({
      name: "users_avatar",
      summary: "Get a person's avatar. GET /avatars/NAME serves it as an image.",
      effect: "read",
      access: "inPerson",
      ambient: true,
      input: z.object({ name: Handle }),
      result: z.object({ mediaType: z.string(), data: z.string().describe("In base64.") }),
      async run({ name }) {
        const avatar = await store.get(avatarOf, { handle: name });
        if (!avatar) throw new WardroomError("NOT_FOUND", `${name} has no avatar.`);
        return avatar;
      },
    }),
  ];
}
