import { createSecretKey, hash, type KeyObject } from "node:crypto";
import { z } from "zod";
import { every, MINUTE } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { type Caller, inPerson } from "../../kernel/gate/caller.ts";
import { type Call, type Capability, defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { readsLikeInstruction } from "../../kernel/gate/instruction-detector.ts";
import { untrustedVoice } from "../../kernel/gate/provenance.ts";
import { seal, unseal } from "../../kernel/identity/vault.ts";
import { columns, query } from "../../kernel/store/query.ts";
import { defineSweep, inBackground } from "../../kernel/store/sweep.ts";
import { wholeEnd } from "../../kernel/store/text.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { toolLimits } from "./limits.ts";
import type { PieceRow } from "./tables.ts";

const PIECE_CHARACTERS = 2 ** 17;
const KEPT_MS = toolLimits.keptMinutes * MINUTE;

const insert = query((db, $: PieceRow) =>
  db
    .insertInto("result_pieces")
    .values(columns($, "result", "start", "stop", "total", "pageCharacters", "capability", "sealed", "keptAt")),
);
const kept = query((db) =>
  db.selectFrom("result_pieces").select(["result", "total"]).where("start", "=", 0).orderBy("keptAt", "desc"),
);
const remove = query((db, $: { result: string }) => db.deleteFrom("result_pieces").where("result", "=", $.result));
const removeOld = defineSweep({ table: "result_pieces", key: "result", rows: 16 }, (eb, since) =>
  eb("keptAt", "<=", since),
);
const allPieces = query((db, $: { result: string }) =>
  db.selectFrom("result_pieces").selectAll().where("result", "=", $.result).orderBy("start"),
);
const piecesOfPage = query((db, $: { result: string; offset: number; since: number }) =>
  db
    .selectFrom("result_pieces")
    .selectAll()
    .where("result", "=", $.result)
    .where("keptAt", ">", $.since)
    .where((eb) => eb(eb("start", "-", eb.ref("pageCharacters")), "<", $.offset))
    .where((eb) => eb("stop", ">", $.offset).or("stop", "=", eb.ref("total")))
    .orderBy("start"),
);

/**
 * Stores the whole text of truncated results, so that any replica can serve the rest. When it is full, the oldest go
 * first. Each is encrypted under its id, so it is unreadable once the job's steps that hold the id are erased.
 */
export class ResultPages {
  readonly #stopSweeping: () => void;

  constructor(private readonly core: Core) {
    const sweep = (): void => inBackground(removeOld(core.store, core.clock.now() - KEPT_MS), core.log);
    this.#stopSweeping = every(core.clock, KEPT_MS, sweep);
  }

  /** Lets this caller, and nobody else, read `text` by a secret `id`. Never rejects, since the tool has run. */
  async keep(
    id: string,
    caller: Caller,
    { name: capability }: Capability,
    text: string,
    pageCharacters: number,
  ): Promise<void> {
    const { result, key } = keysFor(id, caller);
    const total = text.length;
    const pieces = Array.from({ length: Math.ceil(total / PIECE_CHARACTERS) }, (_, index) => {
      const start = index * PIECE_CHARACTERS;
      const stop = Math.min(start + PIECE_CHARACTERS, total);
      return { start, stop, sealed: seal(key, [start, capability], text.slice(start, stop)) };
    });
    const stored = this.core.store.writeWithRetry(async (tx) => {
      await makeRoom(tx, total);
      const common = { result, total, pageCharacters, capability, keptAt: tx.now };
      await Promise.all(pieces.map((piece) => tx.run(insert, { ...common, ...piece })));
    });
    await stored.catch((err) => this.core.log.warn({ err }, "The rest of a long result could not be kept."));
  }

  capability() {
    return defineCapability({
      name: "tools_more",
      summary: "Read more of a tool's result that was cut. Its note gives the id and the offset.",
      effect: "read",
      access: "members",
      input: z.object({ id: z.string().max(64), offset: z.int().nonnegative().default(0) }),
      result: z.object({ text: z.string(), total: z.int(), next: z.int().optional() }),
      run: ({ id, offset }, call) => this.#read(id, offset, call),
    });
  }

  close(): void {
    this.#stopSweeping();
  }

  async #read(
    id: string,
    offset: number,
    { caller, read }: Call,
  ): Promise<{ text: string; total: number; next?: number }> {
    const { gate, store, clock } = this.core;
    const { result, key } = keysFor(id, caller);
    const pieces = await store.all(piecesOfPage, { result, offset, since: clock.now() - KEPT_MS });
    const texts = pieces.map(({ start, capability, sealed }) => unseal<string>(key, [start, capability], sealed));
    const [first] = pieces;
    const { entries } = await gate.view(caller);
    const capability = entries.find((entry) => entry.capability.name === first?.capability)?.capability;
    if (!first || !capability || texts.includes(undefined)) {
      throw new WardroomError(
        "NOT_FOUND",
        "There is no such result, or it is no longer kept. If it came from a read, call the tool again.",
      );
    }
    const { source, classification: level = "public" } = capability;
    const text = pageOf(texts.join(""), offset - first.start, first.pageCharacters);
    read({
      voices: source ? [untrustedVoice(source)] : [],
      level,
      ...(source && readsLikeInstruction(text) && { flagged: [source] }),
    });
    const [next, total] = [offset + text.length, first.total];
    return next < total ? { text, total, next } : { text, total };
  }
}

/** Returns all of a text that was kept for this caller. Nothing is returned once it is gone. */
export async function keptText({ store }: Core, id: string, caller: Caller): Promise<string | undefined> {
  const { result, key } = keysFor(id, caller);
  const pieces = await store.all(allPieces, { result });
  const text = pieces.map(({ start, capability, sealed }) => unseal(key, [start, capability], sealed) ?? "").join("");
  return text.length === pieces[0]?.total ? text : undefined;
}

/** Never ends between the two halves of a character. */
export function pageOf(text: string, offset: number, characters: number): string {
  return text.slice(offset, Math.max(wholeEnd(text, offset + characters), offset + 1));
}

async function makeRoom(tx: Tx, characters: number): Promise<void> {
  let used = characters;
  for (const [index, { result, total }] of (await tx.all(kept, {})).entries()) {
    used += total;
    if (used > toolLimits.keptCharacters || index + 1 >= toolLimits.keptResults) await tx.run(remove, { result });
  }
}

/** Derives the row's key and the encryption key from the id and the caller, so another caller finds nothing. */
function keysFor(id: string, caller: Caller): { result: string; key: KeyObject } {
  const bytes = hash("sha512", JSON.stringify([id, caller.principal.id, inPerson(caller), caller.job?.id]), "buffer");
  return { result: bytes.toString("base64url", 32), key: createSecretKey(bytes.subarray(0, 32)) };
}
