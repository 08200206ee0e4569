import type { Core } from "../../kernel/gate/core.ts";
import type { Provenance } from "../../kernel/gate/provenance.ts";
import type { CatalogView } from "../../kernel/gate/views.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import type { Attachment } from "../../kernel/rooms/attachments.ts";

/** What a feature tells a model at the start of a job. It stays the same until the job ends, even across a restart. */
export interface Briefing {
  /** A paragraph for the system prompt. It may hold only the server's and the operator's words. */
  instructions?: string | undefined;
  /** Anyone else's words, which are shown before the conversation. The job takes on their provenance. */
  material?: { text: string; provenance: Provenance } | undefined;
  /** Returns files to attach to the job's answer, given the names of the capabilities that the job has called. */
  filesForReply?(called: Set<string>): Promise<Attachment[]>;
}

export interface BriefedJob {
  run: JobRun;
  /** The capabilities that the job has. */
  view: CatalogView;
  /** The most that one briefing's material should take. */
  bytes: number;
  /** Returns a test of whether reading a text would leave the job as free as it is. List every voice to be tested. */
  safeToRead(voices: string[]): Promise<(provenance: Provenance) => boolean>;
}

/** It is called for every model job, so it must return at once, with no query, if the job does not use its feature. */
export type Briefer = (core: Core, job: BriefedJob) => Promise<Briefing | undefined> | Briefing | undefined;

/** The briefings of all features, as a job's prompt holds them. */
export interface Briefed {
  instructions: string[];
  material: string[];
  filesForReply(called: Set<string>): Promise<Attachment[]>;
}

/** Gathers the briefings, and adds the provenance of their material to the job. */
export async function gatherBriefings(core: Core, briefers: Briefer[], job: BriefedJob): Promise<Briefed> {
  const briefings = await Promise.all(briefers.map((brief) => brief(core, job)));
  const material = briefings.flatMap((briefing) => briefing?.material ?? []);
  for (const { provenance } of material) job.run.collect(provenance);
  return {
    instructions: briefings.flatMap((briefing) => briefing?.instructions ?? []),
    material: material.map(({ text }) => text),
    filesForReply: async (called) =>
      (await Promise.all(briefings.map((briefing) => briefing?.filesForReply?.(called) ?? []))).flat(),
  };
}
