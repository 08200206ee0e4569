import type { AgentConfig } from "../../kernel/config/agents.ts";
import { matches } from "../../kernel/config/fields.ts";

/** Returns whether an agent's rules name the memory. It guides people's choices, and the gate does not use it. */
export function hasMemoryRules({ allow, ask }: Pick<AgentConfig, "allow" | "ask">): boolean {
  return [...allow, ...ask].some(({ name }) => name.startsWith("memory_") || matches(name, "memory_list"));
}
