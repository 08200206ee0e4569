import { HOUR } from "../../kernel/clock.ts";
import { limit } from "../../kernel/config/fields.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { RateLimit } from "../../kernel/gate/rates.ts";

/** The keys that a bridge's section of the configuration has for this limit. */
export const refusalSettings = {
  refusalsPerHour: limit(10, "Notices of refusal that one sender gets in an hour."),
  roomRefusalsPerHour: limit(30, "Notices of refusal that one room gets in an hour."),
};

/** Limits notices of refusal. Otherwise a refused sender could make us flood the room. */
export class RefusalLimiter {
  readonly #bySender: RateLimit;
  readonly #byRoom: RateLimit;

  constructor(core: Core) {
    this.#bySender = new RateLimit(core, "refusals by sender", HOUR);
    this.#byRoom = new RateLimit(core, "refusals by room", HOUR);
  }

  /** The sender's limit is checked first, so that one sender cannot use up the room's. */
  allow(settings: Record<keyof typeof refusalSettings, number>, room: string, sender: string): boolean {
    return (
      this.#bySender.take(sender, settings.refusalsPerHour) === 0 &&
      this.#byRoom.take(room, settings.roomRefusalsPerHour) === 0
    );
  }
}
