import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { claimAgentHandle } from "../../kernel/identity/handles.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { requireOwnAgent, requireVersion } from "./check.ts";
import { Changes, Definition, withChanges } from "./definition.ts";
import { builderLimits } from "./limits.ts";
import { isSpokenFor } from "./parties.ts";
import { type BuilderParts, draftVersion, nextVersion, openPrivateRoom, publish } from "./publish.ts";
import { Published } from "./results.ts";
import { type AgentVersion, deleteAgent, findVersion } from "./rows.ts";
import { updateReadersOfUploads } from "./uploads.ts";

export const AgentName = Handle.describe("The agent's handle.");
export const Version = z
  .int()
  .min(1)
  .max(2 ** 31);
const IfVersion = Version.optional().describe("The version that you edited. If another is in force, nothing changes.");

const subject = ({ name }: { name: string }): string => name;

export function writeCapabilities(parts: BuilderParts) {
  const { core, stored } = parts;
  const { config } = core;

  async function agentToChange(tx: Tx, by: Principal, name: string, ifVersion?: number): Promise<AgentVersion> {
    const current = await requireOwnAgent(tx, config.current, by, name);
    if (ifVersion === undefined || ifVersion === current.version) return current;
    const message = `${current.publishedBy} has published version ${current.version} of ${name} meanwhile, so nothing was changed. Look at that version, then try again.`;
    throw new WardroomError("CONFLICT", message);
  }

  /** Publishing the same again makes a version only if that takes the agent over from someone else. */
  async function publishIfNew(tx: Tx, next: AgentVersion, current: AgentVersion): Promise<z.infer<typeof Published>> {
    const isSame = next.sponsor === current.sponsor && isDeepStrictEqual(next.definition, current.definition);
    if (isSame) return { name: current.name, version: current.version };
    await publish(parts, tx, next);
    await updateReadersOfUploads(tx, current, next);
    return { name: next.name, version: next.version };
  }

  return [
    defineCapability({
      name: "agents_create",
      summary: "Make an agent, within what `builders` lets you give. It takes work at once.",
      effect: "write",
      access: "inPerson",
      input: z.object({ name: Handle.describe("Its handle, which nobody may have had before."), ...Definition.shape }),
      subject,
      result: Published,
      async commit({ name, ...definition }, { caller: { principal: by } }, tx) {
        const version = await nextVersion(core, tx, { name, definition, by });
        if (stored.size >= builderLimits.agents)
          throw new WardroomError("TOO_LARGE", `There may be ${builderLimits.agents} agents. Delete one first.`);
        if (isSpokenFor(name, config.written) || !(await claimAgentHandle(tx, name)))
          throw new WardroomError("CONFLICT", `The name "${name}" is taken, or was used before. Choose another.`);
        await publish(parts, tx, version);
        return { name, version: 1 };
      },
    }),
    defineCapability({
      name: "agents_update",
      summary: "Publish a new version of an agent that you own. Keys that you leave out stay, and null removes one.",
      effect: "write",
      access: "inPerson",
      input: z.object({ name: AgentName, ifVersion: IfVersion, ...Changes.shape }),
      subject,
      result: Published,
      async commit({ name, ifVersion, ...changes }, { caller: { principal: by } }, tx) {
        const current = await agentToChange(tx, by, name, ifVersion);
        const definition = withChanges(current.definition, changes);
        return publishIfNew(tx, await nextVersion(core, tx, { name, definition, by, current }), current);
      },
    }),
    defineCapability({
      name: "agents_rollback",
      summary: "Publish a copy of an earlier version of an agent that you own. Its owners stay as they are.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        name: AgentName,
        version: Version.describe("The version to bring back."),
        ifVersion: IfVersion,
      }),
      subject,
      result: Published,
      async commit({ name, version, ifVersion }, { caller: { principal: by } }, tx) {
        const current = await agentToChange(tx, by, name, ifVersion);
        const restored = await requireVersion(tx, name, version);
        const definition = { ...restored.definition, owners: current.definition.owners };
        return publishIfNew(tx, await nextVersion(core, tx, { name, definition, by, current, restored }), current);
      },
    }),
    defineCapability({
      name: "agents_approve",
      summary:
        "Vouch for an agent's version, so that its instructions count as the operator's and not as its editors'.",
      effect: "write",
      access: "admins",
      input: z.object({
        name: AgentName,
        version: Version.describe("The version that you read. It must be in force."),
      }),
      subject: ({ name, version }) => [name, `version ${version}`],
      result: Empty,
      async commit({ name, version }, { caller: { principal } }, tx) {
        const current = await agentToChange(tx, principal, name, version);
        if (current.approvedBy === null) await publish(parts, tx, { ...current, approvedBy: principal.id });
      },
    }),
    defineCapability({
      name: "agents_delete",
      summary: "Delete an agent that you own, with all its versions. Its messages stay, and its name is never reused.",
      effect: "write",
      access: "inPerson",
      input: z.object({ name: AgentName, ifVersion: IfVersion }),
      subject,
      result: Empty,
      async commit({ name, ifVersion }, { caller }, tx) {
        await agentToChange(tx, caller.principal, name, ifVersion);
        await deleteAgent(tx, name);
        await stored.applyOnCommit(tx);
      },
    }),
    defineCapability({
      name: "agents_try",
      summary: "Run a draft in a private room of yours, without publishing it. It replaces your last draft.",
      effect: "write",
      access: "inPerson",
      input: z.object({ name: AgentName.optional().describe("The agent that you are editing."), ...Definition.shape }),
      subject: ({ name }) => name,
      result: z.object({
        room: z.string().describe("Every message there asks the draft."),
        changed: z.boolean().describe("It differs from an earlier draft, whose conversation is still in the room."),
      }),
      async commit({ name, ...definition }, { caller: { principal: by } }, tx) {
        if (by.kind !== "person") throw new WardroomError("DENIED", "Only a person can try a draft.");
        const current = name === undefined ? undefined : await requireOwnAgent(tx, config.current, by, name);
        const draft = await draftVersion(core, tx, { definition, by, current });
        const last = await findVersion(tx, draft.name);
        const changed = !isDeepStrictEqual([last?.definition, last?.editors], [draft.definition, draft.editors]);
        await claimAgentHandle(tx, draft.name);
        if (changed) await publish(parts, tx, draft);
        return { room: await openPrivateRoom(core, tx, draft), changed: changed && last !== undefined };
      },
    }),
  ];
}
