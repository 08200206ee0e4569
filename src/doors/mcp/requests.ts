import { WardroomError } from "../../errors.ts";
import type { Caller } from "../../gate/caller.ts";
import type { Store } from "../../store/store.ts";
import { Underway } from "../../underway.ts";

export interface OpenRequest {
  caller(): Promise<Caller>;
  cancel: AbortController;
  session: unknown;
  id: unknown;
}

/** The requests under way. One is cancelled by its own session, or when its token is revoked or its job is stopped. */
export class Requests {
  readonly #open = new Underway<OpenRequest>();
  readonly #stops: (() => void)[];

  constructor(store: Store) {
    const review = (): void => {
      for (const { caller, cancel } of this.#open.all()) {
        caller().catch(
          (error) => error instanceof WardroomError && error.code === "UNAUTHENTICATED" && cancel.abort(error),
        );
      }
    };
    this.#stops = [store.watch("access", review), store.watch("stops", review)];
  }

  /** Answers the function that forgets it. */
  add(request: OpenRequest): () => void {
    return this.#open.add(request);
  }

  cancel(session: unknown, id: unknown): void {
    for (const it of this.#open.all()) if (it.session === session && it.id === id) it.cancel.abort();
  }

  close(): void {
    for (const stop of this.#stops) stop();
  }
}
