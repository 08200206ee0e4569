import { useState } from "react";
import { mentionsIn } from "../../../src/kernel/rooms/mentions.ts";
import type { Job, Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { useOpenJobs } from "../server/jobs.ts";
import type { Unsent } from "./unsent.ts";

export interface Steering {
  job: Job;
  chosen: boolean;
  choose(chosen: boolean): void;
}

/**
 * Offers to give what is being typed to the writer's own job here. It is chosen at first if the message would otherwise
 * ask that same agent, and nobody else, for a second job.
 */
export function useSteering(
  room: Room,
  thread: number | undefined,
  { text, files }: Pick<Unsent, "text" | "files">,
  partner: string | undefined,
): Steering | undefined {
  const { me, agents } = useDirectory();
  const [choice, setChoice] = useState<{ job: string; chosen: boolean }>();
  const isAgent = (name: string): boolean => agents.some((agent) => agent.name === name);
  const implied = room.agent ?? partner;
  const asked = new Set([...(implied ? [implied] : []), ...mentionsIn(text, isAgent).filter(isAgent)]);
  const open = useOpenJobs(room.name).filter(
    (job) =>
      job.asker === me.name &&
      !job.delegated &&
      job.thread === thread &&
      agents.some(({ name, kind }) => name === job.agent && kind === "model"),
  );
  const job = open.findLast(({ agent }) => asked.size === 0 || (asked.size === 1 && asked.has(agent)));
  if (!job || text.trim() === "" || files.length > 0) return undefined;
  return {
    job,
    chosen: choice?.job === job.id ? choice.chosen : asked.size === 1,
    choose: (chosen) => setChoice({ job: job.id, chosen }),
  };
}
