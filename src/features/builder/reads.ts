import { basename, posix, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { isoTime } from "../../kernel/clock.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import { ceilingAdmits } from "../../kernel/gate/provenance.ts";
import { type Principal, principalRows } from "../../kernel/identity/principals.ts";
import { mayUpload } from "../knowledge/config.ts";
import { usableSkills } from "../skills/folder.ts";
import { givableCapabilities, showTool } from "../tools/names.ts";
import { abilitiesOf } from "./abilities.ts";
import { mayGive } from "./bounds.ts";
import { permittedModels, requireOwnAgent, requireVersion } from "./check.ts";
import { type Bounds, boundsOf } from "./config.ts";
import { Definition, isDraftHandle } from "./definition.ts";
import { exportYaml } from "./export.ts";
import { problemsOf } from "./problems.ts";
import { type BuilderParts, draftVersion } from "./publish.ts";
import { mayManage, resolveNow, unapprovedEditors } from "./resolve.ts";
import { AgentView, Difference, Effects, Options, VersionView } from "./results.ts";
import { type AgentVersion, listVersions } from "./rows.ts";
import { AgentName, Version } from "./writes.ts";

const PAGE = 50;

export function readCapabilities({ core, stored }: BuilderParts) {
  const { store, config, catalog } = core;
  const ownAgent = (by: Principal, name: string): Promise<AgentVersion> =>
    requireOwnAgent(store, config.current, by, name);

  async function effectsOf(version: AgentVersion): Promise<z.infer<typeof Effects>> {
    const resolved = await resolveNow(core, store, version);
    const { agent } = resolved;
    return {
      abilities: abilitiesOf(agent, catalog),
      budget: agent.budget,
      problems: await problemsOf(core, version, resolved),
    };
  }

  async function groupsFor({ admin, groups }: Principal): Promise<string[]> {
    const all = admin ? (await principalRows(store)).flatMap((row): string[] => JSON.parse(row.groups)) : groups;
    return [...new Set(all)].sort();
  }

  return [
    defineCapability({
      name: "agents_options",
      summary: "List the models, tools and skills that you may give an agent.",
      effect: "read",
      access: "inPerson",
      input: z.object({}),
      result: Options,
      async run(_, { caller: { principal } }) {
        const entries = boundsOf(principal, config.written);
        const tools = givableCapabilities(catalog)
          .filter(({ name }) => mayGive(entries, "ask", name))
          .filter(({ classification = "public" }) =>
            entries.some(({ ceiling }) => ceilingAdmits(ceiling, classification)),
          )
          .map((capability) => ({ ...showTool(capability), mayRun: mayGive(entries, "allow", capability.name) }));
        return {
          ...{ mayBuild: entries.length > 0, models: permittedModels(entries, config.current), tools },
          skills: permittedSkills(entries, config.current),
          ...{ groups: await groupsFor(principal), mayUpload: mayUpload(principal, config.current) },
        };
      },
    }),
    defineCapability({
      name: "agents_preview",
      summary: "Say what an agent with this definition could do, and when it would ask. It stores nothing.",
      effect: "read",
      access: "inPerson",
      input: z.object({ name: AgentName.optional().describe("The agent that you are editing."), ...Definition.shape }),
      result: Effects,
      async run({ name, ...definition }, { caller: { principal: by } }) {
        const current = name === undefined ? undefined : await ownAgent(by, name);
        return effectsOf(await draftVersion(core, store, { definition, by, current }));
      },
    }),
    defineCapability({
      name: "agents_get",
      summary: "Read the definition of an agent that you own, what it can do, and any problems that it has.",
      effect: "read",
      access: "inPerson",
      input: z.object({ name: AgentName, version: Version.optional().describe("Default: the one in force.") }),
      result: AgentView,
      async run({ name, version: number }, { caller }) {
        const current = await ownAgent(caller.principal, name);
        const version = number === undefined ? current : await requireVersion(store, name, number);
        return { name, ...showVersion(version), definition: version.definition, ...(await effectsOf(version)) };
      },
    }),
    defineCapability({
      name: "agents_versions",
      summary: "List the versions of an agent that you own, newest first. Page on with `before: next`.",
      effect: "read",
      access: "inPerson",
      input: z.object({ name: AgentName, before: Version.optional() }),
      result: z.object({
        versions: z.array(VersionView.extend({ changed: z.array(z.string()).describe("The keys that it changed.") })),
        next: z.int().optional(),
      }),
      async run({ name, before }, { caller }) {
        const current = await ownAgent(caller.principal, name);
        const rows = await listVersions(store, name, before ?? current.version + 1, PAGE + 1);
        const versions = rows.slice(0, PAGE).map((version, index) => ({
          ...showVersion(version),
          changed: differences(rows[index + 1]?.definition ?? {}, version.definition).map(({ key }) => key),
        }));
        return { versions, ...(rows.length > PAGE && { next: versions.at(-1)?.version }) };
      },
    }),
    defineCapability({
      name: "agents_diff",
      summary: "List what differs between two versions of an agent that you own.",
      effect: "read",
      access: "inPerson",
      input: z.object({
        name: AgentName,
        from: Version.optional().describe("Default: the one before `to`."),
        to: Version.optional().describe("Default: the one in force."),
      }),
      result: z.object({ changes: z.array(Difference) }),
      async run({ name, from, to }, { caller }) {
        const current = await ownAgent(caller.principal, name);
        const after = await requireVersion(store, name, to ?? current.version);
        const earlier = from ?? after.version - 1;
        const before = earlier > 0 ? await requireVersion(store, name, earlier) : undefined;
        return { changes: differences(before?.definition ?? {}, after.definition) };
      },
    }),
    defineCapability({
      name: "agents_export",
      summary: "Write agents that were made in the app, and their schedules, as YAML for the configuration file.",
      effect: "read",
      access: "inPerson",
      input: z.object({ name: AgentName.optional().describe("Default: all that you own, or for an admin all.") }),
      result: z.object({ yaml: z.string() }),
      async run({ name }, { caller: { principal } }) {
        const versions = name
          ? [await ownAgent(principal, name)]
          : stored.all().filter((it) => !isDraftHandle(it.name) && mayManage(principal, it));
        const exported = [];
        for (const version of versions.toSorted((a, b) => (a.name < b.name ? -1 : 1)))
          exported.push({ version, resolved: await resolveNow(core, store, version) });
        return { yaml: exportYaml(exported) };
      },
    }),
  ];
}

function permittedSkills(entries: Bounds[], config: Config): z.infer<typeof Options>["skills"] {
  const found = entries
    .flatMap(({ skills }) => skills)
    .flatMap((listed) =>
      usableSkills(config, [listed]).skills.map(({ name, description, folder }) => {
        const path = folder === resolve(config.directory, listed) ? listed : posix.join(listed, basename(folder));
        return [folder, { path, name, description }] as const;
      }),
    );
  return [...new Map(found).values()];
}

function showVersion(version: AgentVersion): z.infer<typeof VersionView> {
  const { publishedBy, publishedAt, approvedBy, restoredFrom } = version;
  const editors = unapprovedEditors(version);
  return {
    version: version.version,
    publishedBy,
    publishedAt: isoTime(publishedAt),
    editors,
    approvedBy,
    restoredFrom,
  };
}

function differences(before: Definition, after: Definition): z.infer<typeof Difference>[] {
  return Definition.keyof()
    .options.filter((key) => !isDeepStrictEqual(before[key], after[key]))
    .map((key) => ({ key, before: before[key], after: after[key] }));
}
