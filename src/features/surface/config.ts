import { z } from "zod";
import type { AgentConfig } from "../../kernel/config/agents.ts";
import { Classification, Handle, isLoopback, matches, Party } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import type { Rule } from "../../kernel/config/rules.ts";

/** Wardroom's own web app, which needs no entry. */
export const OWN_APP = "wardroom";

const Origin = z.string().refine((origin) => {
  const url = URL.canParse(origin) ? new URL(origin) : undefined;
  return url?.origin === origin && (url.protocol === "https:" || isLoopback(url.hostname));
}, "must be an origin such as https://billing.example.org, with no path; plain http is for loopback only");

const App = z.strictObject({
  origins: z.array(Origin).default([]).describe("The pages that may call Wardroom with this app's passes."),
  agents: z.array(Handle).default([]).describe("The agents that its pages may talk to, and that may reach its tabs."),
  people: z.array(Party).optional().describe("Who may have a pass: handles and `group:NAME`. Default: every person."),
  issuers: z
    .array(Handle)
    .default([])
    .describe("Accounts, such as the app's own server, that may get a pass for someone else. Admins always may."),
  clicks: z
    .array(z.string().min(1))
    .default([])
    .describe("Tools and your own capabilities that a page may call as its person, under `people`'s rules; * matches."),
  manifest: z
    .record(z.string().regex(/^[\w.-]+$/, "must be a capability's exact name"), z.array(z.string().min(1)).min(1))
    .default({})
    .describe("The inputs that a component may bind, by capability. Its agents reach these through a tab alone."),
  trusted: z.boolean().default(false).describe("What its tabs return holds no stranger's words."),
  classification: Classification.default("internal").describe("The classification of what its tabs return."),
  readers: z
    .array(z.union([Party, z.literal("everyone")]))
    .default([])
    .describe("Who, beside the asker, may read what a job writes once a tab has told it something."),
  callSeconds: z.number().positive().max(300).default(20).describe("How long a tab may take to answer a call."),
  passMinutes: z.number().positive().max(60).default(10).describe("How long a pass lasts."),
});
export type App = z.output<typeof App>;

const Surfaces = z
  .record(z.string().regex(/^[a-z][a-z0-9]{0,15}$/, "must be 1 to 16 lower-case letters and digits"), App)
  .default({})
  .describe("Web apps in whose tabs agents may work, by name. `wardroom` is Wardroom's own.");

const DEFAULTS = App.parse({});

export function appNamed({ surfaces }: { surfaces: Record<string, App> }, name: string): App | undefined {
  if (Object.hasOwn(surfaces, name)) return surfaces[name];
  return name === OWN_APP ? DEFAULTS : undefined;
}

/** Returns whether an agent's rules name tabs. A bare `*` is not enough to give an agent a person's screen. */
export function hasTabRules({ allow, ask }: Pick<AgentConfig, "allow" | "ask">, app = ""): boolean {
  const prefix = `surface_${app && `${app}_`}`;
  const names = ({ name, partOf = name }: Rule): boolean =>
    [name, partOf].every((it) => it.startsWith(prefix) || it === "surface_*");
  return allow.some(names) || ask.some(names);
}

function checkSurfaces(
  { surfaces, agents }: { surfaces: Record<string, App>; agents: Record<string, AgentConfig> },
  context: z.RefinementCtx,
): void {
  const binders = new Map<string, string>();
  for (const [name, app] of Object.entries(surfaces)) {
    const refuse = (message: string, ...path: (string | number)[]): void =>
      context.addIssue({ code: "custom", path: ["surfaces", name, ...path], message });
    if (name === OWN_APP) {
      for (const key of ["origins", "agents", "people", "issuers", "clicks", "manifest"] as const) {
        if (Object.keys(app[key] ?? {}).length > 0) refuse("does not apply to Wardroom's own app: remove it", key);
      }
      continue;
    }
    for (const [index, handle] of app.agents.entries()) {
      const agent = Object.hasOwn(agents, handle) ? agents[handle] : undefined;
      if (!agent) refuse(`names "${handle}", which is not under agents`, "agents", index);
      for (const [capability, inputs] of Object.entries(app.manifest)) {
        const problem = agent && unbindable(handle, agent, capability, inputs, binders.get(`${handle} ${capability}`));
        if (problem) refuse(problem, "manifest", capability);
        binders.set(`${handle} ${capability}`, name);
      }
    }
  }
}

function unbindable(
  handle: string,
  { allow, ask }: AgentConfig,
  capability: string,
  inputs: string[],
  otherApp: string | undefined,
): string | undefined {
  if (capability.startsWith("surface_")) return "runs in a tab, where a component has its state already: remove it";
  if (ask.some(({ name }) => matches(name, capability))) {
    return `needs an approval under agents.${handle}.ask, so it cannot be bound: the screen may change while it waits`;
  }
  if (otherApp) return `is also in the manifest of ${otherApp}, which gives ${handle} two paths to it: keep one`;
  const fixed = inputs.find((input) =>
    allow.some(({ name, bind }) => matches(name, capability) && bind && input in bind),
  );
  return fixed && `binds ${fixed}, as does a rule under agents.${handle}.allow: keep one`;
}

export const surfaceConfig: ConfigSection = { keys: { surfaces: Surfaces }, refine: checkSurfaces };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    surfaces: typeof Surfaces;
  }
}
