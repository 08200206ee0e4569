import { type Classification, classifications } from "../config/fields.ts";

/** Whose words shaped a text, and how sensitive its sources were. It is stored and passed on with the text. */
export interface Provenance {
  /** People's handles, and `untrusted:SOURCE` for each source that nobody vouches for. */
  voices: string[];
  level: Classification;
  /**
   * One list of parties for each restricted thing that was read. A reader must be in every list. A party is a handle,
   * an external id, `group:NAME`, `room:NAME` or `everyone`.
   */
  readers?: string[][];
  /** The untrusted sources in which something read like an instruction. */
  flagged?: string[];
  /** The documents that a job has read. Their classification and readers are checked again when text leaves the job. */
  sources?: number[];
  /** The ids of the messages that a job has read, so that a deletion can find the job. */
  messages?: number[] | undefined;
  /** The people whose unapproved instructions a job, or a job above it, follows. It reads only what they may read. */
  editors?: string[] | undefined;
  /**
   * The job has read its asker's own notes. Its answer may use them, but its transcript shows them to nobody else. If
   * any is private, writing for another audience needs an approval.
   */
  ownNotes?: "shareable" | "private" | undefined;
}

const UNTRUSTED = "untrusted:";

/** The highest classification that anyone outside the organisation may read. */
export const OUTSIDER_CEILING: Classification = "partner";

export const NO_PROVENANCE: Provenance = { voices: [], level: "public" };

export function untrustedVoice(source: string): string {
  return UNTRUSTED + source;
}

export function isUntrusted(voice: string): boolean {
  return voice.startsWith(UNTRUSTED);
}

export function untrustedSources({ voices }: Provenance): string[] {
  return voices.filter(isUntrusted).map((voice) => voice.slice(UNTRUSTED.length));
}

/** Returns whether any of these untrusted sources shaped the text. */
export function comesFromAny(provenance: Provenance, sources: string[]): boolean {
  return untrustedSources(provenance).some((source) => sources.includes(source));
}

export function mergeProvenance(a: Provenance, b: Provenance): Provenance {
  const merged: Provenance = {
    voices: [...new Set([...a.voices, ...b.voices])],
    level: ceilingAdmits(a.level, b.level) ? a.level : b.level,
  };
  if (a.flagged || b.flagged) merged.flagged = [...new Set([...(a.flagged ?? []), ...(b.flagged ?? [])])];
  if (a.sources || b.sources) merged.sources = [...new Set([...(a.sources ?? []), ...(b.sources ?? [])])];
  if (a.readers || b.readers) {
    const lists = [...(a.readers ?? []), ...(b.readers ?? [])];
    merged.readers = [...new Map(lists.map((parties) => [parties.join(" "), parties])).values()];
  }
  if (a.messages && b.messages) merged.messages = [...new Set([...a.messages, ...b.messages])];
  else if (a.messages ?? b.messages) merged.messages = a.messages ?? b.messages;
  if (a.editors || b.editors) merged.editors = [...new Set([...(a.editors ?? []), ...(b.editors ?? [])])];
  if (a.ownNotes || b.ownNotes) merged.ownNotes = a.ownNotes === "private" ? a.ownNotes : (b.ownNotes ?? a.ownNotes);
  return merged;
}

/** Returns the provenance for text that leaves a job. Its editors, messages and mark for notes stay with the job. */
export function withoutMessageIds(provenance: Provenance): Provenance {
  if (!provenance.messages && !provenance.editors && !provenance.ownNotes) return provenance;
  const { messages: _, editors: __, ownNotes: ___, ...rest } = provenance;
  return rest;
}

/** Returns what instructions by these editors add to a job. */
export function provenanceOfEditors(editors: string[] = []): Provenance {
  return editors.length > 0 ? { voices: editors, level: "public", editors } : NO_PROVENANCE;
}

export function ceilingAdmits(ceiling: Classification, level: Classification): boolean {
  return classifications.indexOf(level) <= classifications.indexOf(ceiling);
}

export function lowestCeiling(...ceilings: Classification[]): Classification {
  return ceilings.reduce((low, ceiling) => (ceilingAdmits(low, ceiling) ? ceiling : low), "restricted");
}
