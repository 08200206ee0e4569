import { z } from "zod";
import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller, JobScope } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { requireJobRoom } from "../../kernel/jobs/delegation.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { detailIn, eventById } from "../../kernel/rooms/events.ts";
import type { AttachmentInfo } from "../../kernel/rooms/results.ts";
import { checkText, MessageText } from "../../kernel/rooms/text.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { ASK, answersOf } from "./answers.ts";
import { Answer } from "./results.ts";

/** Starts the child job. The executor then gets its answer from `finalResult`, as a step of its own. */
export function askCapability({ config }: Core, { poster }: Pick<Jobs, "poster">) {
  return defineCapability({
    name: ASK,
    summary:
      "Ask another agent, and get its answer. It sees the request that you were given, but not your calls or their " +
      "results, so say all that it needs. Asks in the same turn run at the same time.",
    effect: "write",
    access: "rules",
    only: (caller) => canWait(caller, config.current),
    input: z.object({
      agent: z.string().min(1).max(100).describe("The agent's name."),
      text: MessageText,
      files: z
        .array(z.string().max(100))
        .max(32)
        .default([])
        .describe("Ids of files from earlier answers, to pass on. Your own request's files are always passed on."),
    }),
    result: Answer,
    // The child starts with this job's voices, so its own calls need the approvals that this job's would.
    contained: () => true,
    async commit({ agent: name, text, files }, { caller, provenance }, tx) {
      const [sender, parent] = [caller.principal, caller.job as JobScope];
      const agent = name.replace(/^@/, "").toLowerCase();
      if (!agentNamed(config.current, agent)) throw new WardroomError("NOT_FOUND", `There is no agent named ${agent}.`);
      if (agent === sender.id) throw new WardroomError("INVALID_INPUT", "An agent cannot ask itself.");
      checkText(text, 0);
      const { jobs, suppressed } = await poster.postMessage(tx, {
        ...{ room: await requireJobRoom(tx, parent.id), thread: parent.thread, sender, parent, provenance, text },
        ...{ kind: "request", delegated: true, targets: [agent] },
        attachments: await filesToPass(tx, parent, files),
      });
      // Throwing also takes the request back out of the room.
      if (!jobs[0]) throw new WardroomError("DENIED", suppressed[0]?.reason ?? `${agent} was not asked.`);
      return { job: jobs[0].id };
    },
  });
}

function canWait({ principal, job }: Caller, config: Config): boolean {
  return !!job && agentNamed(config, principal.id)?.kind.delegates === true;
}

/** Returns the files of the job's request, and the chosen ones of the answers that it has had. */
async function filesToPass(reader: Reader, parent: JobScope, chosen: string[]): Promise<AttachmentInfo[]> {
  const filesOf = async (job: string, message: "event" | "reply"): Promise<AttachmentInfo[]> => {
    const id = (await jobById(reader, job))?.[message];
    const event = id ? await eventById(reader, id) : undefined;
    return (event && detailIn(event).attachments) ?? [];
  };
  const own = await filesOf(parent.id, "event");
  const wanted = [...new Set(chosen)].filter((id) => !own.some((file) => file.id === id));
  const answers = answersOf(parent).filter(({ files }) => files?.some(({ id }) => wanted.includes(id)));
  const answered = (await Promise.all(answers.map(({ job }) => filesOf(job, "reply")))).flat();
  const picked = wanted.map((id) => {
    const file = answered.find((it) => it.id === id);
    if (!file) throw new WardroomError("NOT_FOUND", `No answer that this job has had came with the file "${id}".`);
    return file;
  });
  return [...own, ...picked];
}
