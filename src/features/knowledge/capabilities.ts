import { hash } from "node:crypto";
import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { collapseBlankSpace } from "../../kernel/documents/document.ts";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import { inPerson } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { jobCeiling } from "../../kernel/jobs/intake.ts";
import { audienceOf } from "../../kernel/rooms/audience.ts";
import { RoomName, roomNamed } from "../../kernel/rooms/rooms.ts";
import { AccessTerms } from "./config.ts";
import type { FileReader } from "./file-reader.ts";
import { findBlockingCeilings, notifyOfHiddenResults } from "./hidden-results.ts";
import type { Ingest } from "./ingest.ts";
import { checkReaders, type StoredLabel } from "./labels.ts";
import type { Maintenance } from "./maintenance.ts";
import { activeVectorSpace } from "./reembedding.ts";
import {
  AddedSource,
  FileOutcome,
  FoundPassages,
  Omissions,
  OpenedPassage,
  SourceList,
  showSources,
} from "./results.ts";
import { RANKING_DEPTH, type Search } from "./search.ts";
import {
  classifySource,
  editableNamesUnder,
  removeSource,
  removeSources,
  requireEditableSource,
  SourceName,
  sourcesAfter,
} from "./sources.ts";
import { originNamed } from "./sync/origins.ts";
import { sourceAsSubject } from "./uploads.ts";

/** A longer text would block other requests while it is parsed. Files do not have this limit. */
const TEXT_CHARACTERS = 4_000_000;
const PAGE = 1000;

interface Parts {
  search: Search;
  ingest: Ingest;
  files: FileReader;
  maintenance: Maintenance;
  labels(): Promise<StoredLabel[]>;
}

export function searchCapabilities(core: Core, { search, maintenance }: Parts) {
  const { store, config } = core;
  return [
    defineCapability({
      name: "knowledge_search",
      summary: "Search the team's documents. Each result is a passage, with a link to cite it by.",
      effect: "read",
      access: "people",
      input: z.object({
        query: z.string().min(1).max(2000).describe("A question or keywords. Punctuation has no special meaning."),
        room: RoomName.optional().describe("Find only what this whole room may read. In a job it is the job's room."),
        limit: z.int().min(1).max(RANKING_DEPTH).default(5).describe("The most passages to return."),
        manual: z
          .boolean()
          .default(false)
          .describe(
            "Search Wardroom's own manual instead, if it is on. Set it only for a question about Wardroom itself.",
          ),
      }),
      result: FoundPassages,
      async run({ query, room: name, limit, manual }, call) {
        const { caller } = call;
        await maintenance.ready();
        const inManual = manual && config.current.knowledge.manual;
        if (inManual) await maintenance.addManual();
        const audience = await audienceOf(store, caller, config.current, name);
        const room = name !== undefined && inPerson(caller) ? await roomNamed(store, name) : undefined;
        // In a private room, it is known whose job would search.
        const agent = room?.agent ? agentNamed(config.current, room.agent) : undefined;
        if (agent) audience.ceiling = jobCeiling(config.current, agent, audience.ceiling);
        const { narrowed, ...found } = await search.find(call, audience, query, limit, inManual);
        // This is not awaited, so that the duration of the job's step does not reveal that something was hidden.
        if (caller.job) maintenance.runInBackground(notifyOfHiddenResults(core, caller, narrowed));
        if (!room) return found;
        return {
          ...found,
          narrowed: await narrowed(await audienceOf(store, caller, config.current)),
          blocked: await findBlockingCeilings(core, room, audience, narrowed),
        };
      },
    }),
    defineCapability({
      name: "knowledge_passage",
      summary: "Read a passage that a search found, with the text before and after it.",
      effect: "read",
      access: "people",
      input: z.object({ id: z.string().min(1).max(64).describe("The passage's id, which its link ends in.") }),
      result: OpenedPassage,
      async run({ id }, call) {
        await maintenance.ready();
        return search.open(call, await audienceOf(store, call.caller, config.current), id);
      },
    }),
  ];
}

export function adminCapabilities(core: Core, { ingest, files, maintenance, labels }: Parts) {
  const { store, config, log } = core;
  const { signal } = maintenance;
  return [
    defineCapability({
      name: "knowledge_add",
      summary: "Add a text to the knowledge, or replace the source of that name.",
      effect: "write",
      access: "admins",
      input: AccessTerms.extend({
        source: SourceName,
        text: z.string().max(TEXT_CHARACTERS).regex(/\S/, "is empty").describe("Plain text or Markdown."),
      }),
      subject: ({ source }) => sourceAsSubject(source),
      result: AddedSource,
      async run({ source, text, ...terms }, { caller }) {
        await checkReaders(store, config.current, terms.readers);
        const content = { digest: hash("sha256", text), read: async () => [collapseBlankSpace(text)] };
        return ingest(caller, { source, content, terms: () => terms }, signal);
      },
    }),
    defineCapability({
      name: "knowledge_add_files",
      summary:
        "Add files from the server's disk, for the operator alone. A bad file is reported and the rest are added.",
      effect: "write",
      access: "admins",
      input: AccessTerms.extend({
        files: z
          .array(z.strictObject({ path: z.string().min(1), source: z.string() }))
          .max(100)
          .describe("Each file's absolute path, and its name as a source."),
      }),
      subject: ({ files }) => files.flatMap(({ source }) => SourceName.safeParse(source).data ?? []),
      result: z.object({ files: z.array(FileOutcome) }),
      async run({ files: list, ...terms }, { caller }) {
        if (caller.principal.kind !== "operator") {
          throw new WardroomError("DENIED", "Only the operator reads the server's disk. Use knowledge_add.");
        }
        await checkReaders(store, config.current, terms.readers);
        const outcomes: FileOutcome[] = [];
        for (const { path, source } of list) {
          try {
            const content = await files.open(path, signal);
            outcomes.push(await ingest(caller, { source, content, path, terms: () => terms }, signal));
          } catch (error) {
            const { code, message, cause } = asWardroomError(error);
            if (code === "INTERNAL") log.error({ err: cause }, "A file could not be added.");
            outcomes.push({ source, outcome: "failed", problem: message });
          }
        }
        return { files: outcomes };
      },
    }),
    defineCapability({
      name: "knowledge_classify",
      summary: "Give a source another classification and other readers.",
      effect: "write",
      access: "admins",
      input: AccessTerms.extend({
        source: SourceName,
        ifUpdatedAt: z.iso
          .datetime()
          .optional()
          .describe("Refuse unless this is still its updatedAt in knowledge_list."),
      }),
      subject: ({ source }) => sourceAsSubject(source),
      result: Empty,
      async commit({ source, ifUpdatedAt, ...terms }, _, tx) {
        const current = await requireEditableSource(tx, source);
        if (ifUpdatedAt && Date.parse(ifUpdatedAt) !== current.updatedAt)
          throw new WardroomError("CONFLICT", `${source} has changed since you read it. Look at it again first.`);
        await checkReaders(tx, config.current, terms.readers);
        await classifySource(tx, current, terms);
      },
    }),
    defineCapability({
      name: "knowledge_remove",
      summary: "Remove a source.",
      effect: "write",
      access: "admins",
      input: z.object({ source: SourceName }),
      subject: ({ source }) => sourceAsSubject(source),
      result: Empty,
      commit: async ({ source }, _, tx) => removeSource(tx, await requireEditableSource(tx, source)),
    }),
    defineCapability({
      name: "knowledge_remove_folder",
      summary: "Remove all the sources of a folder that was added by hand.",
      effect: "write",
      access: "admins",
      input: z.object({ folder: SourceName.describe("What their names start with, up to a slash.") }),
      subject: ({ folder }) => sourceAsSubject(folder),
      result: z.object({ removed: z.int() }),
      run: async ({ folder }) => ({
        removed: await removeSources(store, await editableNamesUnder(store, folder), null),
      }),
    }),
    defineCapability({
      name: "knowledge_list",
      summary: "List the sources by name, the embedding model in use, and what this server could not add.",
      effect: "read",
      access: "admins",
      input: z.object({ after: z.string().default("").describe("The last name of the page before.") }),
      result: SourceList,
      async run({ after }, { caller }) {
        await maintenance.ready();
        const [rows, active] = [await sourcesAfter(store, after, PAGE), await activeVectorSpace(store)];
        const sources = showSources(rows, await labels(), caller);
        const embedding = config.current.knowledge.embedding && active?.choice;
        return { sources, more: rows.length === PAGE, embedding, ...maintenance.omissions() };
      },
    }),
    defineCapability({
      name: "knowledge_sync",
      summary: "Read a configured folder, repository or website again now, and wait until that is done.",
      effect: "write",
      access: "admins",
      input: z.object({ name: Handle.describe("Its name in the configuration.") }),
      subject: ({ name }) => name,
      result: Omissions,
      async run({ name }) {
        if (!originNamed(config.current, name))
          throw new WardroomError("NOT_FOUND", `No folder, repository or website under knowledge is named "${name}".`);
        await maintenance.syncNow(name);
        return maintenance.omissions(name);
      },
    }),
  ];
}
