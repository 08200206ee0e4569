import type { ReactNode } from "react";

const tones: Record<string, string> = {
  ...{ ok: "good", done: "good", approved: "good" },
  ...{ pending: "warn", waiting: "warn", unknown: "warn", ambiguous: "warn" },
  ...{ denied: "bad", failed: "bad", error: "bad" },
};

/** The state of a job, a step or an approval. */
export function Outcome({ state }: { state: string }): ReactNode {
  return <span className={`pill ${tones[state] ?? ""}`}>{state}</span>;
}
