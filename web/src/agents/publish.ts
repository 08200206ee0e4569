import { readersOfUploads } from "../../../src/features/builder/readers.ts";
import { change, refresh } from "../server/cache.ts";
import type { Me, Result } from "../server/calls.ts";
import { rpc, uploadDocument } from "../server/rpc.ts";
import { AGENT_READS, type Definition, type StoredAgent } from "./definition.ts";
import type { Draft } from "./draft.ts";

/** The folder, among a person's uploads, for the files of a draft. No agent can have this name. */
const DRAFTS = "(drafts)";

/** Uploads files one by one, and adds each result to `added`, so that a failure can take the earlier ones back. */
async function upload(me: Me, folder: string, files: File[], readers: string[], added: Result<"knowledge_upload">[]) {
  for (const file of files) {
    // The server puts everyone's folder before the name, except an admin's.
    const source = `${me.admin ? `uploads/${me.name}/` : ""}${folder}/${file.name.trim().normalize()}`;
    const result = await uploadDocument({ source, readers, classification: "internal", replace: true }, file).catch(
      (error) => Promise.reject(new Error(`${file.name} could not be added. ${error.message}`)),
    );
    added.push(result as Result<"knowledge_upload">);
  }
}

function withSources(sources: string[] | undefined, added: { source: string }[]): string[] | undefined {
  return sources && [...new Set([...sources, ...added.map(({ source }) => source)])];
}

/** A copy that stays behind does no harm: its owner can see and remove it under Documents. */
async function withdraw(sources: { source: string }[]): Promise<void> {
  await Promise.allSettled(sources.map(({ source }) => rpc("knowledge_withdraw", { source })));
}

async function draftFiles(me: Me): Promise<{ source: string }[]> {
  const { sources } = await rpc("knowledge_uploads", {});
  return sources.filter(({ source }) => source.startsWith(`uploads/${me.name}/${DRAFTS}/`));
}

/** Starts the draft, with copies of its files that only its author may read. Returns its room. */
export async function tryDraft(me: Me, { values, files }: Draft, name: string | undefined): Promise<string> {
  const added: Result<"knowledge_upload">[] = [];
  await upload(me, DRAFTS, files, [me.name], added);
  await withdraw((await draftFiles(me)).filter(({ source }) => !added.some((it) => it.source === source)));
  const definition = { ...values, schedules: undefined, sources: withSources(values.sources, added) };
  const { room, changed } = await change("agents_try", { name, ...definition }, "rooms_list");
  // What an earlier draft said must not shape this one's answers.
  if (changed) await rpc("rooms_forget", { room });
  return room;
}

/** Publishes the draft, with files that all its askers may read. If that fails, it takes the new files back. */
export async function publishDraft(me: Me, draft: Draft, name: string, stored: StoredAgent | undefined): Promise<void> {
  const { values, changed, files, base } = draft;
  const added: Result<"knowledge_upload">[] = [];
  try {
    await upload(me, name, files, readersOfUploads(values, me.name), added);
    const documents = added.length > 0 ? { sources: withSources(values.sources, added) } : {};
    if (stored)
      await change(
        "agents_update",
        { name, ifVersion: base, ...asChanges({ ...changed, ...documents }) },
        ...AGENT_READS,
      );
    else await change("agents_create", { name, ...values, ...documents }, ...AGENT_READS);
  } catch (error) {
    await withdraw(added.filter(({ outcome }) => outcome === "added"));
    throw error;
  }
  // The agent is published by now. Its page says so if one of its schedules' rooms still lacks it.
  const rooms = new Set(changed.schedules?.flatMap(({ room }) => room ?? []));
  await Promise.allSettled([
    ...[...rooms].map((room) => rpc("rooms_invite", { room, member: name })),
    draftFiles(me).then(withdraw),
  ]);
  void refresh({ queryKey: ["rooms_list"] });
}

/** The server leaves an absent key as it is, so one that was emptied is sent as null. */
function asChanges(changed: Definition): object {
  return Object.fromEntries(Object.entries(changed).map(([key, value]) => [key, value ?? null]));
}
