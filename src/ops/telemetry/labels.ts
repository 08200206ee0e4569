import { agentNamed } from "../../kernel/config/schema.ts";
import type { StepInfo } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";

type Named = Pick<StepInfo, "kind" | "name">;

/**
 * Replaces any name that comes from neither the configuration nor a pin, because such a name could be anyone's text.
 */
export const OTHER = "other";

/**
 * Returns a step's name for use as a label. Names of models and remote steps are safe: they come from the configuration
 * or the code.
 */
export function stepLabel({ catalog }: Core, { kind, name }: Named): string {
  return kind !== "tool" || catalog.get(name) ? name : OTHER;
}

/** Returns the name of the tool server that a step calls, if any. */
export function serverOf({ catalog }: Core, { kind, name }: Named): string | undefined {
  return kind === "tool" ? catalog.get(name)?.upstream?.server : undefined;
}

/** A draft's handle names a person. */
export function agentLabel({ config }: Core, handle: string): string {
  const agent = agentNamed(config.current, handle);
  return agent && !agent.stored?.isDraft ? handle : OTHER;
}
