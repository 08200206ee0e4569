import { mayRead } from "../../../kernel/gate/audience.ts";
import { eventByKey, provenanceIn, SERVER } from "../../../kernel/rooms/events.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { SlackContext } from "../context.ts";
import { audienceInSlack, widestAudience } from "../rooms/audience.ts";

/** Follows a job's checklist, which Slack shows as part of the job's status. */
export class ChecklistFollower {
  /** The version for which Slack was last asked who reads the room. Events keep that up to date. */
  #checkedText: string | undefined;

  constructor(
    private readonly context: SlackContext,
    private readonly job: Pick<JobRow, "id" | "room">,
  ) {}

  /** Returns the list, or no text if someone in Slack may not read it. `isInternal` says that an outsider may not. */
  async current(): Promise<{ text: string; isInternal: boolean }> {
    const { context, job } = this;
    const notice = await eventByKey(context.core.store, job.room, SERVER, `${job.id}:checklist`);
    if (!notice) return { text: "", isInternal: false };
    const label = provenanceIn(notice);
    if (mayRead(widestAudience(job.room), label)) return { text: notice.text, isInternal: false };
    const audience = await audienceInSlack(context, job.room, { fresh: notice.text !== this.#checkedText });
    this.#checkedText = notice.text;
    return { text: mayRead(audience, label) ? notice.text : "", isInternal: true };
  }
}
