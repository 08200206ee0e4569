import { hash } from "node:crypto";
import { z } from "zod";
import type { ChatTool, ToolCall } from "../../features/models/chat.ts";
import type { Capability } from "../../kernel/gate/capability.ts";
import type { CatalogView } from "../../kernel/gate/views.ts";
import { jsonIn } from "../../kernel/json.ts";
import { modelAgentLimits } from "../limits.ts";
import type { Opener } from "./render.ts";
import type { Output } from "./results.ts";

const { foundTools, summaryCharacters, queryWords } = modelAgentLimits;

const Search = z.object({ query: z.string().describe("Words for what you need to do.") });
const Load = z.object({ names: z.array(z.string()).max(20).describe("Names from tools_search.") });
const Call = z.object({
  name: z.string().describe("The tool's name."),
  input: z.union([z.looseObject({}), z.string()]).default({}),
});
const Open = z.object({ id: z.coerce.string(), offset: z.int().nonnegative().default(0) });

const SEARCH_TOOLS = [
  toolOf("tools_search", "Find tools by keywords. You have more tools than are listed.", z.toJSONSchema(Search)),
  toolOf("tools_load", "Get the input schemas of tools that you found, for tools_call.", z.toJSONSchema(Load)),
];
/**
 * A tool that is added in mid-job is called through this one, since a change to the list invalidates the whole cache.
 */
const CALL_TOOL = toolOf("tools_call", "Call a tool that is not listed, and whose schema you were given.", {
  properties: { name: { type: "string" }, input: { type: "object", description: "What its schema asks for." } },
  required: ["name", "input"],
});
const RESULT_OPENER = toolOf("results_open", "Read an earlier tool result again, or the part that was left out.", {
  properties: { id: { type: "string" }, offset: { type: "integer", description: "The character to start at." } },
  required: ["id"],
});

/** The job's tools, by the name that the model sees. */
type ToolsByName = Map<string, { capability: Capability; tool: ChatTool }>;

const toolsByView = new WeakMap<CatalogView, ToolsByName>();

/** What one of the model's calls asks for. */
export interface ResolvedCall {
  /** A capability's name, or that of a tool which the toolbox answers. */
  name: string;
  input: unknown;
  effect: Capability["effect"];
  /** Its images come from a person's own account or from the room, so they are not posted unless the model says so. */
  keepsFiles: boolean;
}

interface ToolboxOptions {
  /** With more tools than this, or more bytes of them, the model gets search and load in place of upstream schemas. */
  upFront: number;
  bytes: number;
  /** A grant can give it more tools in mid-job. */
  mayGain: boolean;
  isAffordable(capability: Capability): boolean;
}

/** The tools that a model is shown, and the few that need no gate because they only show what it already has. */
export class Toolbox {
  #byName: ToolsByName = new Map();
  #shown: ChatTool[] = [];
  readonly #announced = new Set<string>();

  constructor(private readonly choice: ToolboxOptions) {}

  update(view: CatalogView): void {
    const byName = toolsByView.get(view) ?? indexTools(view);
    toolsByView.set(view, byName);
    if (byName === this.#byName) return;
    this.#byName = byName;
    const { upFront, bytes, mayGain, isAffordable } = this.choice;
    const all = [...byName.values()].filter(({ capability }) => capability.name !== "rooms_open");
    const worth = all.filter(({ capability }) => isAffordable(capability));
    const own = worth.filter(({ capability }) => !capability.upstream).map(({ tool }) => tool);
    const tools = worth.map(({ tool }) => tool);
    const onDemand = all.length > upFront || (own.length < tools.length && JSON.stringify(tools).length > bytes);
    this.#shown = onDemand ? [...own, ...SEARCH_TOOLS, CALL_TOOL] : mayGain ? [...tools, CALL_TOOL] : tools;
  }

  tools(): ChatTool[] {
    return this.#shown;
  }

  openers(names: Set<Opener>): ChatTool[] {
    const rooms = names.has("rooms_open") ? this.#byName.get("rooms_open")?.tool : undefined;
    return [...(rooms ? [rooms] : []), ...(names.has("results_open") ? [RESULT_OPENER] : [])];
  }

  /**
   * Returns the tools that are new or changed compared with those `listed` to the model. Each is returned only once.
   */
  gained(listed: ChatTool[]): ChatTool[] {
    if (listed === this.#shown) return [];
    const known = new Set(listed.map((tool) => JSON.stringify(tool)));
    return this.#shown.filter((tool) => {
      const json = JSON.stringify(tool);
      return !known.has(json) && !this.#announced.has(json) && this.#announced.add(json);
    });
  }

  resolve({ function: { name, arguments: json } }: ToolCall): ResolvedCall {
    const given = parseArguments(json);
    const inner = name === CALL_TOOL.function.name ? Call.safeParse(given).data : undefined;
    const input = typeof inner?.input === "string" ? parseArguments(inner.input) : (inner?.input ?? given);
    const capability = this.#byName.get(inner?.name ?? name)?.capability;
    return {
      name: capability?.name ?? inner?.name ?? name,
      input,
      // A name that is not listed may still be a write that the gate has just been given.
      effect: capability?.effect ?? (LOCAL_TOOLS.includes(inner?.name ?? name) ? "read" : "write"),
      keepsFiles: !capability || capability.personal === true || capability.name === "rooms_open",
    };
  }

  /** Returns the output of a call to one of the toolbox's own tools, and nothing for any other call. */
  answer({ name, input }: ResolvedCall, id: string, earlier: () => Output[]): Output | undefined {
    if (!LOCAL_TOOLS.includes(name) || this.#byName.has(name)) return undefined;
    const output = (text: string): Output => ({ id, text, files: [] });
    const schema = { tools_search: Search, tools_load: Load, tools_call: Call }[name] ?? Open;
    const { data, error } = schema.safeParse(input);
    if (error) return output(`Error: ${z.prettifyError(error)}`);
    if ("query" in data) return output(JSON.stringify({ tools: this.#search(data.query) }));
    if ("names" in data) {
      const tools = data.names.flatMap((it) => this.#byName.get(it)?.tool.function ?? []);
      const loaded = tools.map((tool) => tool.name);
      return output(JSON.stringify({ loaded, unknown: data.names.filter((it) => !loaded.includes(it)), tools }));
    }
    const whole = "id" in data && earlier().find((it) => it.id === data.id && it.offset === undefined);
    if (!whole) return output("Error: There is no such result or tool.");
    return { ...whole, text: whole.text.slice(data.offset), offset: data.offset };
  }

  #search(query: string): { name: string; description: string }[] {
    const words = (query.toLowerCase().match(/[\p{L}\d]+/gu) ?? []).slice(0, queryWords);
    const scored = [...this.#byName].map(([name, { tool }]) => {
      const [title, text] = [name.toLowerCase(), tool.function.description.toLowerCase()];
      const score = words.reduce(
        (sum, word) => sum + 3 * Number(title.includes(word)) + Number(text.includes(word)),
        0,
      );
      return { name, description: tool.function.description.slice(0, summaryCharacters), score };
    });
    const best = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
    return best.slice(0, foundTools).map(({ name, description }) => ({ name, description }));
  }
}

const LOCAL_TOOLS = [...SEARCH_TOOLS, CALL_TOOL, RESULT_OPENER].map((tool) => tool.function.name);

export function canCallUnlisted(listed: ChatTool[]): boolean {
  return listed.some((tool) => tool.function.name === CALL_TOOL.function.name);
}

/** Text that is not JSON goes to the gate as it is, and the gate refuses it with the cause. */
function parseArguments(json: string): unknown {
  const value = jsonIn(json.trim() === "" ? "{}" : json);
  return value === undefined ? json : value;
}

function indexTools({ entries }: CatalogView): ToolsByName {
  const tools = entries.filter(({ capability }) => (capability.upstream?.kind ?? "tool") === "tool");
  return new Map(
    tools.map(({ capability, schema }) => {
      const name = providerName(capability.name);
      return [name, { capability, tool: toolOf(name, capability.summary, schema) }];
    }),
  );
}

/** Providers take up to 64 letters, digits, - and _. MCP allows longer names, and dots. */
function providerName(name: string): string {
  return /^[\w-]{1,64}$/.test(name)
    ? name
    : `${name.replace(/[^\w-]/g, "_").slice(0, 55)}_${hash("sha256", name).slice(0, 8)}`;
}

export function toolOf(
  name: string,
  description: string,
  { $schema: _, ...schema }: Record<string, unknown>,
): ChatTool {
  return {
    type: "function",
    function: { name, description, parameters: { type: "object", properties: {}, ...schema } },
  };
}
