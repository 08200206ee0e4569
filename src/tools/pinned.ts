import type { LiveConfig } from "../config/live.ts";
import { reservedNames } from "../config/tools.ts";
import { idleRules } from "../gate/idle.ts";
import { readPins } from "./lock.ts";

/** The rules that name nothing, as far as the pins can tell without starting anything. */
export function rulesIdleByPins(config: LiveConfig): string[] {
  const pins = readPins({ config });
  const servers = Object.keys(config.current.tools);
  const names = servers.flatMap((server) => {
    const { tools = {}, prompts = {} } = pins.get(server) ?? {};
    return [...Object.keys(tools), ...Object.keys(prompts).map((name) => `prompt_${name}`), "resources", "connect"].map(
      (name) => `${server}_${name}`,
    );
  });
  return idleRules(config.current, names, [...reservedNames, ...servers.filter((server) => !pins.has(server))]);
}
