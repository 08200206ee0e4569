import { z } from "zod";
import { defineFeature } from "../../feature.ts";
import type { JobScope } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { checkNoCredential } from "../../kernel/gate/credentials.ts";
import { mergeProvenance } from "../../kernel/gate/provenance.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import { provenanceOfSender } from "../../kernel/jobs/post-message.ts";
import { detailIn, eventByKey, postNotice, provenanceIn, reviseEvent, SERVER } from "../../kernel/rooms/events.ts";
import { storable } from "../../kernel/store/text.ts";

const Item = z.object({ text: z.string().trim().min(1).max(200), state: z.enum(["todo", "doing", "done"]) });

/** The list is stored as plain lines, so that every client can show it. The web app reads these marks. */
const MARKS = { todo: "☐", doing: "▸", done: "☑" };

/** It counts as a read, because it changes only the job's own notice and can be repeated without harm. */
function checklistCapability({ config }: Core, { recheckSources }: Pick<Jobs, "recheckSources">) {
  return defineCapability({
    name: "jobs_checklist",
    summary:
      "Show the room your plan for work of several steps, and keep it up to date as you go. " +
      "Send the whole list each time, in the same turn as your other calls.",
    effect: "read",
    access: "rules",
    only: ({ job }) => !!job,
    input: z.object({ items: z.array(Item).min(1).max(50) }),
    result: z.object({}),
    async commit({ items }, call, tx) {
      const { id: job, room, thread } = call.caller.job as JobScope;
      const text = storable(items.map((item) => `${MARKS[item.state]} ${item.text.replace(/\s+/g, " ")}`).join("\n"));
      checkNoCredential(text, config.current);
      const rechecked = await recheckSources(tx, call.provenance);
      const provenance = provenanceOfSender(call.caller.principal.id, rechecked, config.current);
      const key = `${job}:checklist`;
      const shown = await eventByKey(tx, room, SERVER, key);
      if (!shown) await postNotice(tx, { room, thread, job, key, text, provenance, detail: { kind: "checklist" } });
      else if (shown.text !== text && !detailIn(shown).deleted) {
        const merged = JSON.stringify(mergeProvenance(provenanceIn(shown), provenance));
        await reviseEvent(tx, { ...shown, provenance: merged }, text, detailIn(shown));
      }
    },
  });
}

/** Lets an agent keep a checklist of long work, as one notice that changes in place. */
export const checklistFeature = defineFeature({
  create: ({ core, jobs }) => ({ capabilities: [checklistCapability(core, jobs)] }),
});
