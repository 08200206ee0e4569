import { z } from "zod";
import { type Capability, defineCapability } from "../../kernel/gate/capability.ts";
import type { Catalog } from "../../kernel/gate/catalog.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { NamedTool } from "./results.ts";

/** `start` starts every server that is not running yet. */
export function namesCapability({ catalog }: Core, start: () => unknown) {
  return defineCapability({
    name: "tools_list",
    summary: "List the capabilities that a rule can give to an agent, under the names that rules use.",
    effect: "read",
    access: "admins",
    input: z.object({}),
    result: z.object({
      tools: z.array(NamedTool),
      unlisted: z.array(z.string()).describe("The tool servers that have listed no tools."),
    }),
    async run() {
      start();
      await Promise.all(catalog.offers().map(([, { starting }]) => starting));
      const unlisted = catalog
        .offers()
        .flatMap(([server, { capabilities }]) => (capabilities.length > 0 ? [] : server));
      return { tools: givableCapabilities(catalog).map(showTool), unlisted };
    },
  });
}

/** Returns the capabilities that an agent has only if a rule gives them. */
export function givableCapabilities(catalog: Catalog): Capability[] {
  return catalog.all().filter(({ access }) => access === "rules" || access === "people");
}

export function showTool({ name, summary, effect, upstream }: Capability): NamedTool {
  return { name, summary, effect, ...(upstream && { server: upstream.server }) };
}
