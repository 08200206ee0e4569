import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";

interface Running<Settings> {
  reconfigure(settings: Settings): Promise<void>;
  close(): Promise<void>;
}

interface Bridge<Settings, Instance> {
  /** The other system's name, for messages. */
  name: string;
  /** Returns the bridge's section of the current configuration, if there is one. */
  settings(): Settings | undefined;
  /** Imports the bridge's code, and starts it. */
  start(settings: Settings): Promise<Instance>;
}

/** Runs a bridge for as long as the server runs and the configuration has its section. Otherwise none of it is loaded. */
export function runWhileConfigured<Settings, Instance extends Running<Settings>>(
  { config }: Core,
  bridge: Bridge<Settings, Instance>,
) {
  let instance: Promise<Instance> | undefined;
  let running = false;

  async function followConfig(): Promise<void> {
    const settings = running ? bridge.settings() : undefined;
    const current = instance;
    if (!settings) {
      instance = undefined;
      // A bridge that failed to start has nothing to close.
      await (await current?.catch(() => undefined))?.close();
    } else if (current) await (await current).reconfigure(settings);
    else {
      instance = bridge.start(settings);
      // A start that failed is forgotten, so that the next try begins anew.
      await instance.catch((error) => {
        instance = undefined;
        throw error;
      });
    }
  }

  return {
    start(): Promise<void> {
      running = true;
      config.onChange(followConfig);
      return followConfig();
    },
    close(): Promise<void> {
      running = false;
      return followConfig();
    },
    /** Throws UNAVAILABLE unless the bridge is configured and the server runs. */
    instance: (): Promise<Instance> =>
      instance ?? Promise.reject(new WardroomError("UNAVAILABLE", `${bridge.name} is starting or stopping.`)),
  };
}
