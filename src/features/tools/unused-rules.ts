import { matches } from "../../kernel/config/fields.ts";
import type { LiveConfig } from "../../kernel/config/live.ts";
import { rulesIn } from "../../kernel/config/rules.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { suggest } from "../../kernel/config/suggest.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { couldMatchServer } from "../../kernel/gate/policy.ts";
import { appNamed } from "../surface/config.ts";
import { capabilityName } from "./capabilities.ts";
import { readPins } from "./lock-file.ts";

/**
 * Returns a warning for each rule that matches no capability, because a mistyped `ask` beside a wide `allow` would let
 * the call run without approval. `unlisted` are the prefixes of capabilities whose names are not known here.
 */
function unusedRules(config: Config, names: string[], unlisted: string[]): string[] {
  // A tab's capabilities are in no catalog until a job is asked from that tab.
  const forTabs = (name: string): boolean => !!appNamed(config, /^surface_([a-z0-9]+)_/.exec(name)?.[1] ?? "");
  return rulesIn(config)
    .filter(([, rule]) => !forTabs(rule.name) && !unlisted.some((prefix) => couldMatchServer(rule, prefix)))
    .filter(([, rule]) => !names.some((name) => matches(rule.name, name)))
    .map(([path, { name }]) => `${path} has "${name}", which matches no capability.${nearest(name, names)}`);
}

/**
 * Logs each warning about the configuration once. A rule is checked as soon as the tool servers have listed their
 * tools.
 */
export function logConfigWarnings({ catalog, config, log }: Core): void {
  let logged: string[] = [];
  const review = (): void => {
    const names = catalog.all().map(({ name }) => name);
    const listed = catalog
      .offers()
      .filter(([server, { capabilities }]) => capabilities.length > 0 && !config.current.tools[server]?.oauth);
    const unlisted = Object.keys(config.current.tools).filter((server) => !listed.some(([name]) => name === server));
    const warnings = [...config.format.warningsOf(config.written), ...unusedRules(config.written, names, unlisted)];
    for (const warning of warnings) if (!logged.includes(warning)) log.warn(warning);
    logged = warnings;
  };
  catalog.on("change", review);
  config.onChange(review);
  review();
}

function nearest(pattern: string, names: string[]): string {
  const longer = names.find((name) => name.startsWith(pattern));
  const advice = longer ? suggest(longer, [longer]) : suggest(pattern, names);
  return advice.startsWith("Did") ? ` ${advice}` : "";
}

/** Returns the rules that match no capability, judged from the pins without starting any server. */
export function unusedRulesByPins(config: LiveConfig): string[] {
  const pins = readPins({ config });
  const servers = Object.keys(config.current.tools);
  const names = servers.flatMap((server) => {
    const { tools = {}, prompts = {} } = pins.get(server) ?? {};
    return [
      ...Object.keys(tools).map((name) => capabilityName.tool(server, name)),
      ...Object.keys(prompts).map((name) => capabilityName.prompt(server, name)),
      capabilityName.resources(server),
      capabilityName.connect(server),
    ];
  });
  return unusedRules(config.current, names, [
    ...config.format.ownPrefixes,
    ...servers.filter((server) => !pins.has(server)),
  ]);
}
