import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { Config } from "../kernel/config/schema.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { refuseMisnamed, requireConfig } from "./configuration.ts";
import { announce } from "./running.ts";
import { print } from "./terminal.ts";

const LOADING_MS = 2000;

export const serveCommands: Commands = (program) => {
  command(program, "serve", "run the server").action(async (place: CommonOptions) => {
    const stop = stopSignal();
    keepHeapSmall();
    if (place.stage) requireConfig(place);
    refuseMisnamed(place.config);
    const { writeStarter } = await import("../ops/starter/config-file.ts");
    if (writeStarter(place.config, process.env)) print(`Wrote a starter configuration to ${place.config}`);
    const wardroom = await (await import("../app.ts")).openWardroom({ ...place, serves: true });
    let retract = (): void => {};
    try {
      retract = announce(place.data, await wardroom.serve(), wardroom.core.identity.operatorToken);
      const link = await (await import("../ops/starter/welcome.ts")).welcome(wardroom.core);
      const logged = !process.stdout.isTTY && (await isDeployment(wardroom.core.config.current));
      const signIn =
        link && !logged
          ? `Sign in with this one-time link:\n\n  ${link}\n`
          : "For a login link, run: wardroom user link NAME";
      print(`Wardroom is ready at ${wardroom.core.publicUrl()}\n${signIn}`);
      await stop;
    } finally {
      await wardroom.close();
      retract();
    }
  });
};

/** A second signal ends the process at once. One that follows closely is the same Ctrl-C, passed on by npm. */
function stopSignal(): Promise<void> {
  let first: number | undefined;
  return new Promise((resolve) => {
    const stop = (): void => {
      first ??= performance.now();
      if (performance.now() - first > 1000) process.exit(1);
      resolve();
    };
    process.on("SIGTERM", stop).on("SIGINT", stop);
  });
}

function keepHeapSmall(): void {
  // By default the heap may grow to four times what is live before it is collected.
  setFlagsFromString("--heap-growing-percent=30");
  // Code that is being loaded survives every collection, which V8 takes for a reason to hold 15 MB more for good.
  setFlagsFromString("--semi-space-growth-factor=1");
  setTimeout(() => setFlagsFromString("--semi-space-growth-factor=2"), LOADING_MS).unref();
  // For the doors, which collect before they parse a very large body. The flag holds only for new contexts.
  setFlagsFromString("--expose-gc");
  globalThis.gc ??= (() => runInNewContext("gc()")) as NodeJS.GCFunction;
}

/** A deployment's output is a log, which more people can read than should be its admin. systemd sets JOURNAL_STREAM. */
async function isDeployment({ publicUrl, listen }: Config): Promise<boolean> {
  const { isLoopback } = await import("../kernel/config/fields.ts");
  return Boolean(publicUrl || process.env.JOURNAL_STREAM) || !isLoopback(new URL(`http://${listen}`).hostname);
}
