import "./steps.css";
import { type ReactNode, useSyncExternalStore } from "react";
import { reasonings } from "../server/jobs.ts";

/** What a job's model has thought, if this tab was open at the time. The server does not keep it. */
export function useReasoning(job: string): string | undefined {
  return useSyncExternalStore(reasonings.subscribe, () => reasonings.get().get(job));
}

export function Reasoning({ text }: { text: string | undefined }): ReactNode {
  return <p className="reasoning">{text?.trim()}</p>;
}
