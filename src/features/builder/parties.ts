import { rulesIn } from "../../kernel/config/rules.ts";
import { type Config, reservedHandles } from "../../kernel/config/schema.ts";

export type Named = [path: string, names: string[] | undefined];

/** Returns the lists of handles and groups in a configuration, each with its path. */
export function partiesIn(config: Config): Named[] {
  const { agents, people, budgets, triggers, knowledge, board } = config;
  return [
    ...Object.entries(agents).map(([handle, it]): Named => [`agents.${handle}.askers`, it.askers]),
    ...Object.entries(agents).map(([handle, it]): Named => [`agents.${handle}.approvers`, it.approvers]),
    ["people.approvers", people.approvers],
    ...rulesIn(config).map(([path, { askers = [], approvers = [] }]): Named => [path, [...askers, ...approvers]]),
    ["budgets.people", Object.keys(budgets.people)],
    ["budgets.groups", Object.keys(budgets.groups).map((group) => `group:${group}`)],
    ...Object.entries(triggers).map(([name, { owner }]): Named => [`triggers.${name}.owner`, [owner]]),
    ...Object.entries(knowledge.folders).map(([name, it]): Named => [`knowledge.folders.${name}.readers`, it.readers]),
    ...Object.entries(board.prefixes).map(([prefix, it]): Named => [`board.prefixes.${prefix}.readers`, it.readers]),
  ];
}

/** Returns whether the file gives this handle a meaning, so that a new agent would inherit rights or requests with it. */
export function isSpokenFor(handle: string, written: Config): boolean {
  const { builders, slack, surfaces } = written;
  return [
    [...reservedHandles, "admins", slack?.defaultAgent],
    ...partiesIn(written).map(([, names = []]) => names),
    ...builders.flatMap(({ who, allow, ask }) => [
      who,
      ...[...allow, ...ask].map(({ askers = [], approvers = [] }) => [...askers, ...approvers]),
    ]),
    ...Object.values(surfaces).map(({ agents, issuers, readers }) => [...agents, ...issuers, ...readers]),
  ].some((names) => names.includes(handle));
}
