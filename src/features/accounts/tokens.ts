import { z } from "zod";
import { DAY, isoTime, MINUTE } from "../../kernel/clock.ts";
import { Handle } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { enableIfRestored, findPrincipal } from "../../kernel/identity/principals.ts";
import {
  countTokens,
  issueToken,
  lifetimeOf,
  liveTokens,
  revokeToken,
  shortenToken,
  tokenById,
} from "../../kernel/identity/tokens.ts";
import type { TokenRow } from "../../kernel/store/schema/identity.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { resolveOwner } from "./access.ts";
import { accountLimits } from "./limits.ts";
import { NewToken, TokenList } from "./results.ts";

const Holder = Handle.optional().describe("A person or an agent. Default: you. Only an admin may name another.");
const TokenId = z.string().max(100).describe("The token's id, from tokens_list.");

async function tokenFor(tx: Tx, { principal }: Caller, id: string): Promise<TokenRow> {
  const token = await tokenById(tx, id);
  if (token && !token.consent && token.expiresAt > tx.now && (principal.admin || token.principal === principal.id))
    return token;
  // The id is not quoted, because the caller may have passed the token itself.
  throw new WardroomError("NOT_FOUND", "There is no token with that id. For the ids, run: wardroom token list NAME");
}

async function tokenAsSubject({ id }: { id: string }, _: Caller, reader: Reader): Promise<string[] | undefined> {
  const token = await tokenById(reader, id);
  return token && [token.principal, token.id];
}

async function makeToken(
  tx: Tx,
  grant: { principal: string; kind: "api" | "model"; lifetimeMs: number; label: TokenRow["label"] },
): Promise<{ id: string; token: string; expiresAt: string }> {
  if ((await countTokens(tx, grant.principal)) >= accountLimits.tokens)
    throw new WardroomError("CONFLICT", `${grant.principal} has ${accountLimits.tokens} tokens. Revoke one first.`);
  const { id, token, expiresAt } = await issueToken(tx, grant);
  return { id, token, expiresAt: isoTime(expiresAt) };
}

export function tokenCapabilities({ store, config, clock, identity }: Core) {
  return [
    defineCapability({
      name: "tokens_create",
      summary: "Make a token. It is shown this once, and stored only as a hash.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        name: Holder,
        label: z
          .string()
          .trim()
          .max(accountLimits.labelCharacters)
          .regex(/^[^\p{Cc}\p{Cs}]+$/u, "must be one line of text")
          .optional()
          .describe("What it is for, to tell it from the others."),
        forModel: z.boolean().default(false).describe("For a model client: it can never approve or administer."),
        days: z.number().positive().max(3650).default(90).describe("How long it lasts."),
      }),
      subject: ({ name }, caller) => name ?? caller.principal.id,
      result: NewToken,
      async commit({ name, label, forModel, days }, { caller }, tx) {
        const handle = resolveOwner(caller, "tokens", name);
        await enableIfRestored(tx, handle);
        const holder = await findPrincipal(tx, config.current, handle);
        if (holder?.kind !== "person" && holder?.kind !== "agent") {
          throw new WardroomError("NOT_FOUND", `There is no person or agent named "${name ?? caller.principal.id}".`);
        }
        return makeToken(tx, { principal: holder.id, kind: forModel ? "model" : "api", lifetimeMs: days * DAY, label });
      },
    }),
    defineCapability({
      name: "tokens_list",
      summary: "List live tokens, sessions and login links, without their secrets.",
      effect: "read",
      access: "inPerson",
      input: z.object({ name: Holder }),
      result: TokenList,
      async run({ name }, { caller }) {
        const rows = (await liveTokens(store, resolveOwner(caller, "tokens", name), clock.now())).filter(
          ({ kind, consent }) => kind !== "job" && !consent,
        );
        return {
          tokens: rows.map(({ id, kind, label, createdAt, expiresAt, lifetimeMs, ...stored }) => {
            const usedAt = identity.recentUses.get(id) ?? stored.usedAt;
            return {
              id,
              kind,
              ...(label && { label }),
              createdAt: isoTime(createdAt),
              expiresAt: isoTime(expiresAt),
              usedAt: usedAt ? isoTime(usedAt) : null,
              ...(lifetimeMs && { rotated: true }),
            };
          }),
        };
      },
    }),
    defineCapability({
      name: "tokens_rotate",
      summary: "Replace a token. The old one keeps working for the overlap.",
      effect: "write",
      access: "inPerson",
      input: z.object({ id: TokenId, overlapMinutes: z.number().min(0).max(10_080).default(60) }),
      subject: tokenAsSubject,
      result: NewToken,
      async commit({ id, overlapMinutes }, { caller }, tx) {
        const old = await tokenFor(tx, caller, id);
        if (old.kind !== "api" && old.kind !== "model")
          throw new WardroomError("CONFLICT", `A ${old.kind} token cannot be rotated.`);
        await shortenToken(tx, old, overlapMinutes * MINUTE);
        return makeToken(tx, {
          principal: old.principal,
          kind: old.kind,
          lifetimeMs: lifetimeOf(old),
          label: old.label,
        });
      },
    }),
    defineCapability({
      name: "tokens_revoke",
      summary: "End a token or a session at once, with its open streams.",
      effect: "write",
      access: "inPerson",
      input: z.object({ id: TokenId }),
      subject: tokenAsSubject,
      result: Empty,
      commit: async ({ id }, { caller }, tx) => revokeToken(tx, (await tokenFor(tx, caller, id)).id),
    }),
  ];
}
