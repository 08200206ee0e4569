export const DIRECTORY = "#/agents";

/** No handle starts with `+`, so this cannot be an agent's page. */
export const NEW = "+new";

export function agentLink(agent: string, ...rest: (string | number)[]): string {
  return [DIRECTORY, agent, ...rest].filter((part) => part !== "").join("/");
}

/** The server runs each person's draft under a handle of this form. */
export function isDraft(agent: string | undefined): boolean {
  return agent?.endsWith(".draft") === true;
}
