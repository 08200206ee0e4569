import { Writable } from "node:stream";
import { createParser } from "eventsource-parser";
import type { Audience } from "../../../kernel/gate/audience.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { SlackContext } from "../context.ts";
import { audienceInSlack } from "../rooms/audience.ts";

/**
 * Follows what a job's model has written so far. It subscribes to the room's feed with the audience that the room has
 * in Slack, so the feed withholds any draft that not all of them may read.
 */
export class DraftFollower {
  #text = "";
  #subscription: { audience: string; stream: Writable } | undefined;
  #isChecked = false;

  constructor(
    private readonly context: SlackContext,
    private readonly job: Pick<JobRow, "id" | "room">,
  ) {}

  async start(): Promise<void> {
    if (!this.#subscription) await this.#subscribe();
  }

  /** Subscribes anew, and drops the draft, unless the room's audience is still the same. */
  async #subscribe(): Promise<void> {
    const { context, job } = this;
    const audience = await audienceInSlack(context, job.room);
    if (this.#subscription?.audience === fingerprint(audience)) return;
    this.close();
    const parser = createParser({
      onEvent: ({ event, data }) => {
        const draft = event === "draft" && this.#subscription?.stream === stream ? JSON.parse(data) : undefined;
        if (draft?.job === job.id) this.#text = draft.text;
      },
    });
    const stream = new Writable({
      write(chunk, _, done) {
        parser.feed(String(chunk));
        done();
      },
    });
    this.#subscription = { audience: fingerprint(audience), stream };
    const access = async () => ({ rooms: [job.room], audience, role: "" });
    await context.feed.subscribe({ handle: `slack:${job.id}`, stream, live: true, access }, undefined, () => {});
  }

  /** Returns the draft. Before the first one is shown, Slack is asked who reads the room. Events keep that up to date. */
  async current(): Promise<string> {
    if (this.#text && !this.#isChecked) {
      await audienceInSlack(this.context, this.job.room, { fresh: true });
      this.#isChecked = true;
    }
    if (this.#text) await this.#subscribe();
    return this.#text;
  }

  close(): void {
    this.#subscription?.stream.destroy();
    this.#subscription = undefined;
    this.#text = "";
  }
}

function fingerprint({ ceiling, viewers }: Audience): string {
  return JSON.stringify([ceiling, viewers]);
}
