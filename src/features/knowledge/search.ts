import { SECOND } from "../../kernel/clock.ts";
import { matches } from "../../kernel/config/fields.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { type Audience, mayRead } from "../../kernel/gate/audience.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import type { Call } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { readsLikeInstruction } from "../../kernel/gate/instruction-detector.ts";
import { ceilingAdmits, lowestCeiling, untrustedVoice } from "../../kernel/gate/provenance.ts";
import { query } from "../../kernel/store/query.ts";
import type { Embedder, Embedders } from "./embedder.ts";
import { rankByKeywords } from "./index/keyword-ranking.ts";
import { type IndexPart, partsNamed } from "./index/parts.ts";
import { fuseRankings, type Hit } from "./index/ranking.ts";
import { SearchIndex } from "./index/search-index.ts";
import { type Keyword, keywordsOf } from "./index/tokenize.ts";
import { rankByVector, shortlist } from "./index/vector-ranking.ts";
import { hasLabelIn, idsOf, type StoredLabel } from "./labels.ts";
import { knowledgeLimits } from "./limits.ts";
import { activeVectorSpace } from "./reembedding.ts";
import type { FoundPassage, OpenedPassage } from "./results.ts";
import { dimensionsOf, vectorsOfHits } from "./vectors.ts";

/** All sources share this one untrusted voice, because a source's name could tell an approver something secret. */
const VOICE = "knowledge";
/** How far down each ranking the fusion looks. */
export const RANKING_DEPTH = 50;
const ATTEMPTS = 5;

export interface SearchResults {
  results: FoundPassage[];
  ranking: "hybrid" | "keywords";
  /** Returns whether `wider` would have found a keyword match, or the passage nearest in meaning, that was left out. */
  narrowed(widerAudience: Audience): Promise<boolean>;
}

export interface Search {
  /** Brings the index up to date, so that no search has to. */
  loadIndex(): Promise<void>;
  /** Searches either the team's documents or Wardroom's own manual. */
  find(call: Call, audience: Audience, text: string, limit: number, inManual: boolean): Promise<SearchResults>;
  open(call: Call, audience: Audience, id: string): Promise<OpenedPassage>;
}

/** Tests a source's name. Without one, every source is searched. */
type Scope = ((name: string) => boolean) | undefined;
type ParsedQuery = {
  scope: Scope;
  terms: Keyword[];
  space: string | undefined;
  queryVector: Promise<Float32Array | undefined>;
};
type Filter = { labels: string };
type Row = { id: number; key: string; name: string; label: number; heading: string; text: string };

const readable = <Params extends Filter>(...[db, $, dialect]: Parameters<Parameters<typeof query<Params, never>>[0]>) =>
  db
    .selectFrom("knowledge_passages as p")
    .innerJoin("knowledge_sources as s", "s.edition", "p.edition")
    .select(["s.id", "key", "name", "label", "heading", "text", "p.edition", "position"])
    .where(hasLabelIn($.labels, dialect));
const atPlace = query((db, $: Filter & { edition: number; position: number }, dialect) =>
  readable(db, $, dialect).where("p.edition", "=", $.edition).where("position", "=", $.position),
);
const byKey = query((db, $: Filter & { key: string }, dialect) =>
  readable(db, $, dialect).where("key", "=", $.key).orderBy("position").limit(1),
);

export function createSearch(
  core: Core,
  embedders: Embedders,
  labels: () => Promise<StoredLabel[]>,
  stopping: AbortSignal,
): Search {
  const { store, config, clock, log } = core;
  const searchIndex = new SearchIndex(store, stopping);
  let running = 0;

  async function labelsFor({ job }: Caller, audience: Audience): Promise<StoredLabel[]> {
    const trustedOnly = job?.without.includes(VOICE);
    return (await labels()).filter(({ label, terms }) => (terms.trusted || !trustedOnly) && mayRead(audience, label));
  }

  /**
   * Returns the model whose vectors are in use. After a change of model, that is the old one until all is embedded
   * again.
   */
  async function activeEmbedder(): Promise<Embedder | undefined> {
    const { embedding } = config.current.knowledge;
    const active = embedding && (await activeVectorSpace(store));
    return [embedding, active?.choice].map(embedders.of).find((it) => it && it.space === active?.space);
  }

  /** Returns undefined when the search must use keywords alone. A person's own query counts as internal. */
  async function embedQuery(call: Call, text: string, embedder?: Embedder): Promise<Float32Array | undefined> {
    const level = call.caller.job?.ceiling ?? lowestCeiling(call.ceiling, "internal");
    if (!embedder || !ceilingAdmits(embedder.ceiling, level)) return undefined;
    const timeout = new AbortController();
    const cancel = clock.after(config.current.knowledge.querySeconds * SECOND, () => timeout.abort());
    try {
      const size = await dimensionsOf(store, embedder.space);
      if (!size) return undefined;
      const [vector] = await embedder.embed(call.caller, [text], timeout.signal);
      if (vector?.length === size) return vector;
      log.warn("A search went by keywords alone: the embedding model's vectors have changed in size.");
    } catch (error) {
      log.warn({ err: error }, "A search went by keywords alone: its query could not be embedded.");
    } finally {
      cancel();
    }
    return undefined;
  }

  function scopeOf({ principal }: Caller): Scope {
    const patterns = agentNamed(config.current, principal.id)?.sources;
    return patterns && ((name) => patterns.some((pattern) => matches(pattern, name)));
  }

  function within(scope: Scope, parts: IndexPart[]): IndexPart[] {
    return scope ? partsNamed(parts, scope) : parts;
  }

  async function nearest(visible: StoredLabel[], scope: Scope, space: string, vector: Float32Array): Promise<Hit[]> {
    const shortlisted = await searchIndex.rank(visible, space, (parts) =>
      shortlist(within(scope, parts), vector, RANKING_DEPTH),
    );
    return rankByVector(shortlisted, vector, RANKING_DEPTH, (hits) => vectorsOfHits(store, space, hits));
  }

  /** The keywords are ranked while the query is being embedded. */
  function rank(
    visible: StoredLabel[],
    { scope, terms, space, queryVector }: ParsedQuery,
  ): Promise<[keywords: Hit[], nearest: Hit[]]> {
    return Promise.all([
      searchIndex.rank(visible, space, (parts) => rankByKeywords(within(scope, parts), terms, RANKING_DEPTH)),
      queryVector.then((vector) => (space && vector ? nearest(visible, scope, space, vector) : [])),
    ]);
  }

  /** Runs `work` within the limit on concurrent searches. The background check for hidden results counts as one. */
  function withinLimit<T>(work: () => Promise<T>): Promise<T> {
    if (running >= knowledgeLimits.searches) {
      throw new WardroomError("RATE_LIMITED", "Too many searches are waiting. Try again in a moment.");
    }
    running++;
    return work().finally(() => running--);
  }

  /**
   * Returns a passage, and records that the caller's job has read its label and voice. All text leaves through here.
   */
  function discloseToCaller(
    { caller, read }: Call,
    visible: StoredLabel[],
    { id, key, name, label, heading, text }: Row,
  ): FoundPassage {
    const storedLabel = visible.find((it) => it.id === label) as StoredLabel;
    const { trusted } = storedLabel.terms;
    const flagged = !trusted && caller.job && readsLikeInstruction(text) ? { flagged: [VOICE] } : undefined;
    read({ ...storedLabel.label, ...flagged, voices: trusted ? [] : [untrustedVoice(VOICE)], sources: [id] });
    return { id: key, source: name, heading, text, link: `${core.publicUrl()}/#/passages/${key}` };
  }

  async function find(
    call: Call,
    audience: Audience,
    text: string,
    limit: number,
    inManual: boolean,
  ): Promise<SearchResults> {
    const searchable = async (by: Audience) =>
      (await labelsFor(call.caller, by)).filter((it) => it.manual === inManual);
    const embedder = await activeEmbedder();
    const parsed = {
      scope: inManual ? undefined : scopeOf(call.caller),
      terms: keywordsOf(text),
      space: embedder?.space,
      queryVector: embedQuery(call, text, embedder),
    };
    for (let attempt = 1; ; attempt++) {
      const visible = await searchable(audience);
      const [keywords, nearest] = await rank(visible, parsed);
      const ranking = (await parsed.queryVector) ? "hybrid" : "keywords";
      const [filter, hits] = [idsOf(visible), ranking === "hybrid" ? fuseRankings(keywords, nearest) : keywords];
      const rows = await Promise.all(
        hits
          .slice(0, limit)
          .map(({ source, position }) => store.get(atPlace, { labels: filter, edition: source.edition, position })),
      );
      // A source that changed since the ranking has no row. Its new text may belong among the results.
      if (rows.includes(undefined) && attempt < ATTEMPTS) continue;
      const narrowed = async (widerAudience: Audience): Promise<boolean> => {
        const [shown, own] = [new Set(visible.map(({ id }) => id)), await searchable(widerAudience)];
        if (own.every(({ id }) => shown.has(id))) return false;
        const [keywords, nearest] = await withinLimit(() => rank(own, parsed));
        return [...keywords.slice(0, limit), ...nearest.slice(0, 1)].some(({ source }) => !shown.has(source.label));
      };
      return { results: rows.flatMap((row) => (row ? discloseToCaller(call, visible, row) : [])), ranking, narrowed };
    }
  }

  return {
    loadIndex: async () => searchIndex.rank([], (await activeEmbedder())?.space, async () => {}),
    find: (...parsed) => withinLimit(() => find(...parsed)),

    async open(call, audience, key) {
      const visible = await labelsFor(call.caller, audience);
      const filter = { labels: idsOf(visible) };
      const row = await store.get(byKey, { ...filter, key });
      const isManual = visible.some(({ id, manual }) => manual && id === row?.label);
      if (!row || (!isManual && scopeOf(call.caller)?.(row.name) === false))
        throw new WardroomError(
          "NOT_FOUND",
          "There is no such passage that you may read. Its source may have changed.",
        );
      const neighbourText = async (step: number): Promise<string | undefined> => {
        const next = await store.get(atPlace, { ...filter, edition: row.edition, position: row.position + step });
        return next && discloseToCaller(call, visible, next).text;
      };
      const { classification } = (visible.find(({ id }) => id === row.label) as StoredLabel).terms;
      return {
        ...discloseToCaller(call, visible, row),
        classification,
        before: await neighbourText(-1),
        after: await neighbourText(1),
      };
    },
  };
}
