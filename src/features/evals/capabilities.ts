import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { findCopy, replaceCopy, withdrawCopy } from "../../kernel/rooms/copies.ts";
import { newId } from "../../kernel/store/ids.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import type { Builder } from "../builder/feature.ts";
import { recheckSources } from "../knowledge/recheck.ts";
import { requireOwner, type Viewer, viewerOf } from "../transcripts/access.ts";
import { TestCase } from "./cases.ts";
import { evalLimits } from "./limits.ts";
import { CaseResult, SavedCase } from "./results.ts";
import type { EvalParts } from "./run-case.ts";
import {
  caseDetail,
  casesOf,
  contentOf,
  mayReadCase,
  noSuchCase,
  requireCase,
  showCase,
  sourceFromTranscript,
  WRITTEN_BY_HAND,
} from "./saved-cases.ts";
import { subjectOf, versionKeys } from "./versions.ts";

const { casesPerAgent, caseBytes, parallelCases } = evalLimits;
const CaseId = z.string().max(100).describe("A saved case's id.");
const subject = ({ agent }: { agent: string }): string => agent;

export function evalCapabilities(parts: EvalParts, builder: Builder) {
  const { core } = parts;
  const { store, config, keys } = core;

  function ownerOf(reader: Reader, caller: Caller, agent: string): Promise<Viewer> {
    requireOwner(caller, agent, config.current);
    return viewerOf(reader, caller, config.current);
  }

  return [
    defineCapability({
      name: "agents_cases",
      summary: "List the saved test cases of an agent that you own.",
      effect: "read",
      access: "inPerson",
      input: z.object({ agent: Handle }),
      result: z.object({
        cases: z.array(SavedCase),
        withheld: z.array(SavedCase.pick({ id: true, savedBy: true })).describe("Those whose source you may not read."),
      }),
      async run({ agent }, { caller }) {
        const viewer = await ownerOf(store, caller, agent);
        const cases: SavedCase[] = [];
        const withheld = [];
        for (const copy of await casesOf(store, agent)) {
          if (await mayReadCase(viewer, copy)) cases.push(showCase(copy, await contentOf(store, core, copy)));
          else withheld.push({ id: copy.id, savedBy: copy.person });
        }
        return { cases, withheld };
      },
    }),
    defineCapability({
      name: "agents_save_case",
      summary: "Save a test case for an agent that you own: from a job's transcript, by hand, or as a change to one.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        agent: Handle,
        id: CaseId.optional().describe("The case to change. What you leave out stays as it is."),
        job: z.string().max(100).optional().describe("Take the request, conversation and results from its transcript."),
        ...TestCase.partial().shape,
      }),
      subject,
      result: SavedCase,
      async commit({ agent, id, job, ...given }, { caller }, tx) {
        const viewer = await ownerOf(tx, caller, agent);
        if (id && job) throw new WardroomError("INVALID_INPUT", "Give id to change a case, or job to make one.");
        let copy: CopyRow;
        let before: Partial<TestCase>;
        if (id) {
          copy = await requireCase(tx, viewer, agent, id);
          before = await contentOf(tx, core, copy);
        } else {
          if ((await casesOf(tx, agent)).length >= casesPerAgent)
            throw new WardroomError("CONFLICT", `${agent} has ${casesPerAgent} cases, which is the limit. Delete one.`);
          const { content, detail, ...source } = job
            ? await sourceFromTranscript(tx, core, viewer, job)
            : WRITTEN_BY_HAND;
          const own = { id: newId("case", tx.now), agent, person: caller.principal.id, at: tx.now, expiresAt: null };
          copy = { ...source, ...own, kind: "case", detail: JSON.stringify(detail) };
          before = content;
        }
        const { name, request, checks, ...rest } = { ...before, ...given };
        if (!name || !request || !checks)
          throw new WardroomError("INVALID_INPUT", "A new case needs a name, checks, and a request or a job.");
        const content = { ...rest, name, request, checks };
        if (Buffer.byteLength(JSON.stringify(content)) > caseBytes) {
          const message = `This case would be over the limit of ${caseBytes / 2 ** 20} MiB. Give it shorter results.`;
          throw new WardroomError("TOO_LARGE", message);
        }
        await replaceCopy(tx, keys, copy, content);
        return showCase(copy, content);
      },
    }),
    defineCapability({
      name: "agents_delete_case",
      summary: "Delete a test case of an agent that you own, even one that is withheld from you.",
      effect: "write",
      access: "inPerson",
      input: z.object({ agent: Handle, id: CaseId }),
      subject,
      result: Empty,
      async commit({ agent, id }, { caller }, tx) {
        requireOwner(caller, agent, config.current);
        if ((await findCopy(tx, "case", id))?.agent !== agent) throw noSuchCase(agent, id);
        await withdrawCopy(tx, { id });
      },
    }),
    defineCapability({
      name: "agents_test",
      summary:
        "Run test cases against one version of an agent that you own. Its model is called, at your and its expense. Its tools are not.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        agent: Handle,
        saved: z.array(CaseId).max(casesPerAgent).default([]).describe("The ids of saved cases."),
        cases: z.array(TestCase).max(casesPerAgent).default([]).describe("Cases that are not saved."),
        ...versionKeys,
      }),
      subject,
      result: z.object({ results: z.array(CaseResult).describe("In the order of `saved`, and then of `cases`.") }),
      async run({ agent, saved, cases, ...choice }, { caller, signal }) {
        const viewer = await ownerOf(store, caller, agent);
        if (saved.length + cases.length === 0) throw new WardroomError("INVALID_INPUT", "Give saved or cases to run.");
        const tested = { ...(await subjectOf(core, builder, caller, agent, choice)), signal };
        const copies = await Promise.all(saved.map((id) => requireCase(store, viewer, agent, id)));
        const { runCase } = await import("./run-case.ts");
        const runs = [
          ...copies.map((copy) => async () => {
            const { level } = await recheckSources(store, caseDetail(copy).provenance);
            return runCase(parts, tested, await contentOf(store, core, copy), level);
          }),
          ...cases.map((testCase) => () => runCase(parts, tested, testCase, "public")),
        ].entries();
        const results: CaseResult[] = [];
        async function takeRuns(): Promise<void> {
          for (const [place, run] of runs) results[place] = await run();
        }
        await Promise.all(Array.from({ length: parallelCases }, takeRuns));
        return { results };
      },
    }),
  ];
}
