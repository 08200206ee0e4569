import { defineFeature } from "../../feature.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { deleteCopies } from "../../kernel/rooms/copies.ts";
import type { Service } from "../../kernel/service.ts";
import { query } from "../../kernel/store/query.ts";
import { expiryOf } from "./access.ts";
import { transcriptCapabilities } from "./capabilities.ts";
import { narrowSharesAgain } from "./sharing.ts";

const PAGE = 500;
/** A transcript can be many megabytes. */
const DELETED_PER_COMMIT = 20;

const pageAfter = query((db, $: { after: string }) =>
  db
    .selectFrom("copies")
    .select(["id", "agent", "at", "expiresAt"])
    .where("kind", "=", "transcript")
    .where("id", ">", $.after)
    .orderBy("id")
    .limit(PAGE),
);

/** What a job's model was sent and said, for agents with `keepTranscripts`. The model loop calls recorder.ts. */
export const transcriptsFeature = defineFeature({
  afterRestore: [narrowSharesAgain],
  create: ({ core }) =>
    ({ capabilities: transcriptCapabilities(core), sweep: (now) => deleteExpired(core, now) }) satisfies Service,
});

async function deleteExpired({ store, config }: Core, now: number): Promise<void> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: { id: string; agent: string; at: number; expiresAt: number | null }[] = await store.all(pageAfter, {
      after,
    });
    const expired = page.filter((copy) => expiryOf(copy, config.current) <= now).map(({ id }) => id);
    while (expired.length > 0) {
      const batch = expired.splice(0, DELETED_PER_COMMIT);
      await store.write((tx) => deleteCopies(tx, batch));
    }
    after = page[PAGE - 1]?.id;
  }
}
