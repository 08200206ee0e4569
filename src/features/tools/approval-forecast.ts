import type { AgentConfig } from "../../kernel/config/agents.ts";
import { matches } from "../../kernel/config/fields.ts";
import type { LiveConfig } from "../../kernel/config/live.ts";
import type { Rule } from "../../kernel/config/rules.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Capability } from "../../kernel/gate/capability.ts";
import { couldMatchServer } from "../../kernel/gate/policy.ts";
import { ceilingAdmits } from "../../kernel/gate/provenance.ts";
import { pinnedCapabilities } from "./capabilities.ts";
import { readPins } from "./lock-file.ts";

/** Wardroom's own capabilities exist only once a data folder is open, so they are not listed one by one. */
const BUILT_IN =
  "After untrusted text, Wardroom's own writes ask too if they reach beyond the job's room, as rooms_create does. Its own reads do not.";

/** Why a tool asks. `unattended` ones ask once that many calls have run in a job. */
type Cause = "rule" | "write" | "read" | { unattended: number };

/**
 * Returns a paragraph for each agent whose tools will ask once it has read untrusted text, with what would settle that.
 * It judges from the pins, without starting any server.
 */
export function forecastApprovals(live: LiveConfig): string[] {
  const [config, pins] = [live.current, readPins({ config: live })];
  const send = (): never => {
    throw new Error("A forecast calls no tool.");
  };
  const tools = Object.entries(config.tools).flatMap(([name, server]) => {
    const pin = pins.get(name);
    return pin ? pinnedCapabilities({ name, config: server, unavailable: () => undefined, send }, pin) : [];
  });
  const unpinned = Object.keys(config.tools).filter((server) => !pins.has(server));
  const agents = Object.entries(config.agents);
  const hasBuiltIn = agents.some(([, { allow }]) =>
    allow.some((rule) => live.format.ownPrefixes.some((prefix) => couldMatchServer(rule, prefix))),
  );
  const paragraphs = agents.flatMap(([name, agent]) => forecastFor(name, agent, config, tools, unpinned));
  return [...paragraphs, ...forecastHandOffs(config), ...(hasBuiltIn ? [BUILT_IN] : [])];
}

/** Any agent can hand work to another by mentioning it. That counts as a write if the other acts beyond the gate. */
function forecastHandOffs({ agents }: Config): string[] {
  const receivers = Object.entries(agents).flatMap(([name, { kind, askers }]) => {
    const canBeAsked = askers ? askers.length > 0 : !kind.needsAskers;
    return canBeAsked && !kind.insideGate ? name : [];
  });
  if (receivers.length === 0 || Object.keys(agents).length < 2) return [];
  return [
    `After untrusted text, an agent asks each time that it hands work to one that acts beyond the gate: ${receivers.join(", ")}. A person who mentions such an agent is not asked.`,
  ];
}

/** Returns undefined if the agent lacks the tool, or if it runs whatever the job has read. */
function causeOf(
  { name, effect, openWorld, classification = "public" }: Capability,
  agent: AgentConfig,
): Cause | undefined {
  const covering = (rules: Rule[]): Rule[] => rules.filter((rule) => matches(rule.name, name));
  const alwaysHolds = ({ when, askers }: Rule): boolean => !when && !askers;
  const [allow, ask] = [covering(agent.allow), covering(agent.ask)];
  if (!ceilingAdmits(agent.ceiling, classification)) return undefined;
  if (allow.length === 0 || ask.some(alwaysHolds) || (effect === "read" && !openWorld))
    return ask.length > 0 ? "rule" : undefined;
  // The gate takes the first rule that holds and has `unattended`. A call that only other rules cover asks at once.
  const limits = allow.flatMap(({ unattended }) => unattended ?? []);
  const isWaived = limits.length === allow.length || allow.some((rule) => rule.unattended && alwaysHolds(rule));
  return isWaived && limits[0] ? { unattended: limits[0] } : effect;
}

function forecastFor(
  name: string,
  agent: AgentConfig,
  config: Config,
  tools: Capability[],
  unpinned: string[],
): string[] {
  const causes = tools.map((tool) => ({ tool, cause: causeOf(tool, agent) }));
  const [writes = [], reads = [], ruled = []] = ["write", "read", "rule"].map((wanted) =>
    causes.filter(({ cause }) => cause === wanted).map(({ tool }) => tool),
  );
  const waived = causes.flatMap(({ tool, cause }) =>
    typeof cause === "object" ? `${tool.name} (${cause.unattended})` : [],
  );
  const isUsed = (server: string): boolean =>
    [...agent.allow, ...agent.ask].some((rule) => couldMatchServer(rule, server));
  const unknown = unpinned.filter(isUsed);
  if (writes.length + reads.length + ruled.length + waived.length + unknown.length === 0) return [];

  const namesOf = (some: Capability[]): string[] => some.map((tool) => tool.name);
  const serversOf = (some: Capability[]): string[] => [...new Set(some.flatMap((tool) => tool.upstream?.server ?? []))];
  const line = (title: string, items: string[]): string[] =>
    items.length > 0 ? [`  ${title}: ${items.join(", ")}`] : [];
  const untrusted = Object.keys(config.tools).filter((server) => isUsed(server) && !config.tools[server]?.trusted);
  const isUnmarked = ({ upstream }: Capability): boolean =>
    (upstream?.definition.annotations as { readOnlyHint?: unknown } | undefined)?.readOnlyHint === undefined;
  const advice = [
    writes.length + reads.length > 0 &&
      'On the card, choose "Allow similar" once for each tool. An admin can choose "Always" there.',
    writes[0] &&
      `If a wrong call is cheap to undo, cap it under agents.${name}.allow: { name: ${writes[0].name}, unattended: 30 }. Add when or bind to fix its destination.`,
    ...serversOf(writes.filter(isUnmarked)).map(
      (server) =>
        `A tool that does not say what it does counts as a write. If it only reads, list it in tools.${server}.reads.`,
    ),
    ...serversOf(reads).map(
      (server) => `If nothing sent to ${server} can reach outsiders, set tools.${server}.openWorld: false.`,
    ),
    ...unknown.map((server) => `To list the tools of ${server} here, run: wardroom tools pin`),
  ].filter((it) => typeof it === "string");
  const from = untrusted.length > 0 ? `an attachment or a result from ${untrusted.join(" or ")}` : "an attachment";
  return [
    [
      `Once ${name} has read untrusted text, such as ${from}, it asks before:`,
      ...line("Writes", namesOf(writes)),
      ...line("Reads that can reach outside, unless the asker typed their values", namesOf(reads)),
      ...line("Calls past a rule's unattended number", waived),
      ...line("Calls under an ask rule, whatever it has read", namesOf(ruled)),
      ...line("Any write or outside read on a server that is not pinned yet", unknown),
      ...(advice.length > 0 ? ["  To settle that:", ...advice.map((it) => `  - ${it}`)] : []),
    ].join("\n"),
  ];
}
