import { z } from "zod";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { columns, query } from "../store/query.ts";
import { defineRemoval } from "../store/removals.ts";
import type { PrincipalRow } from "../store/schema/identity.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { accessChanged } from "./access-changes.ts";
import { activePrincipal, type Principal, personRow } from "./principals.ts";
import { revokeLoginLinks } from "./tokens.ts";

/** It is checked to be ASCII before it is put in lower case, in which the Kelvin sign would become "k". */
export const EmailAddress = z
  .string()
  .trim()
  .max(254)
  .regex(z.regexes.html5Email, "must be an email address, such as ada@example.org")
  .toLowerCase();

/** An address opens an account, so a restore must not bring back one that was replaced or removed. */
export const emailRemoved = defineRemoval("email", { handle: z.string() });

const byEmail = query((db, $: { email: string }) =>
  db.selectFrom("principals").selectAll().where("email", "=", $.email),
);
const update = query((db, $: { handle: string; email: string | null }) =>
  db.updateTable("principals").set(columns($, "email")).where("handle", "=", $.handle),
);

/** Returns the row of whoever has this address, in any letter case, even if they are disabled. */
export async function emailHolder(reader: Reader, address: string): Promise<PrincipalRow | undefined> {
  const email = EmailAddress.safeParse(address).data;
  return email ? reader.get(byEmail, { email }) : undefined;
}

/** Returns the person who has this address, unless they are disabled. A person's own address is `Principal.email`. */
export async function findPersonByEmail(
  reader: Reader,
  config: Config,
  address: string,
): Promise<Principal | undefined> {
  return activePrincipal(await emailHolder(reader, address), config);
}

/** Sets an address that `EmailAddress` has parsed, or removes it. Only an admin or the sign-on provider may cause this. */
export async function setEmail(tx: Tx, handle: string, email: string | null): Promise<void> {
  const before = (await personRow(tx, handle)).email ?? null;
  if (email === before) return;
  const holder = email && (await emailHolder(tx, email));
  if (holder)
    throw new WardroomError("CONFLICT", `${holder.handle} already has the address ${email}. Remove it there first.`);
  await tx.run(update, { handle, email });
  await accessChanged(tx, handle);
  if (!before) return;
  await emailRemoved.record(tx, { handle });
  // A link may have been mailed to the old address, which may have been the wrong one.
  await revokeLoginLinks(tx, handle);
}
