import { type Stats, unwatchFile, watchFile } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { type Clock, SECOND } from "../clock.ts";
import { messageOf, WardroomError } from "../errors.ts";
import { riskyChanges } from "./changes.ts";
import { configLimits } from "./limits.ts";
import type { LiveConfig } from "./live.ts";
import type { Config } from "./schema.ts";
import { envFileBeside } from "./variables.ts";

const POLL_MS = 250;
const RETRY_SECONDS = 10;

/**
 * Reloads the configuration when one of its files is saved, and returns the function that stops doing so.
 * It polls, because file events miss an editor's rename and a mounted volume's swapped link.
 */
export function watchConfig(config: LiveConfig, clock: Clock, log: Logger): () => void {
  const watched = new Set<string>();
  const [nextReload, nextRetry] = [timer(clock), timer(clock)];

  /**
   * `still` is the configuration from an earlier read. If the files still give it, nobody is halfway through saving
   * them.
   */
  function reload(still?: Config): void {
    nextReload.cancel();
    // Half of a saved file can be valid, and mean less than the whole: `allow` without the `ask` that follows it.
    const accept = (next: Config): boolean => {
      const risky = isDeepStrictEqual(next, still) ? [] : riskyChanges(config.written, next, config.format);
      if (risky.length === 0) return true;
      const { stillSeconds } = configLimits;
      log.info(`The change to ${risky.join(", ")} waits until the file has been still for ${stillSeconds} seconds.`);
      nextReload.set(stillSeconds, () => reload(next));
      return false;
    };
    config.reload(accept).catch((error) => {
      log.error(`The configuration was not changed. ${messageOf(error)}`);
      // The file may be fine, and only the database down.
      if (error instanceof WardroomError && error.code === "UNAVAILABLE")
        nextReload.set(RETRY_SECONDS, () => reload(still));
    });
  }

  function saved(now: Stats, before: Stats): void {
    if (now.mtimeMs !== 0 || before.mtimeMs !== 0) reload();
  }

  function watch(files: Iterable<string>): void {
    for (const file of files) {
      if (!watched.has(file)) watchFile(file, { interval: POLL_MS, persistent: false }, saved);
      watched.add(file);
    }
  }

  config.on("files", watch);
  config.on("reloaded", (needRestart) => {
    log.info("The configuration was reloaded.");
    if (needRestart.length > 0) log.warn(`Restart to apply the change to: ${needRestart.join(", ")}.`);
  });
  config.on("listenerFailed", (error) => {
    const problem = `The new configuration is in force, but one part has not followed it. ${messageOf(error)}`;
    log.error(`${problem} It is tried again in ${RETRY_SECONDS} seconds.`);
    nextRetry.set(RETRY_SECONDS, () => void config.retryListeners());
  });
  watch([config.current.file, envFileBeside(config.current.file), ...config.current.secretFiles]);

  return () => {
    config.off("files", watch);
    for (const file of watched) unwatchFile(file, saved);
    nextReload.close();
    nextRetry.close();
  };
}

/** Holds one pending action, which `set` replaces. A reload that ends after `close` can set none. */
function timer(clock: Clock) {
  let cancel = (): void => {};
  let closed = false;
  return {
    set(seconds: number, action: () => void): void {
      cancel();
      if (!closed) cancel = clock.after(seconds * SECOND, action);
    },
    cancel: () => cancel(),
    close(): void {
      closed = true;
      cancel();
    },
  };
}
