import { useEffect, useRef, useState } from "react";
import { useAction } from "../controls/once.ts";
import type { Input, Result } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";

export type CaseResult = Result<"agents_test">["results"][number];

/** A version to test, and what it is called. */
export interface Side {
  title: string;
  choice: Pick<Input<"agents_test">, "version" | "draft">;
}

export interface Run {
  sides: Side[];
  cases: { id: string; name: string }[];
  /** By case, and then in the order of `sides`. A case is absent until every side has ended. */
  results: Map<string, CaseResult[]>;
}

/** A browser opens only six connections to one server, and each case holds one for each side. */
const CASES_AT_ONCE = 2;

export interface Runner {
  run: Run | undefined;
  isRunning: boolean;
  error: Error | null;
  start(plan: Omit<Run, "results">): void;
  /** Starts no more cases. Those under way end. */
  stop(): void;
}

export function useRunner(agent: string): Runner {
  const [run, setRun] = useState<Run>();
  const waiting = useRef<Run["cases"]>([]);
  const stop = (): void => void waiting.current.splice(0);
  useEffect(() => () => void waiting.current.splice(0), []);

  const { mutate, isPending, error } = useAction(async (plan: Omit<Run, "results">) => {
    const results: Run["results"] = new Map();
    setRun({ ...plan, results });
    waiting.current = [...plan.cases];
    async function takeCases(): Promise<void> {
      for (let next = waiting.current.shift(); next; next = waiting.current.shift()) {
        const saved = [next.id];
        const answers = await Promise.all(
          plan.sides.map(({ choice }) => rpc("agents_test", { agent, saved, ...choice })),
        );
        results.set(
          next.id,
          answers.flatMap((answer) => answer.results),
        );
        setRun({ ...plan, results: new Map(results) });
      }
    }
    const takers = Array.from({ length: CASES_AT_ONCE }, () => takeCases().finally(stop));
    await Promise.allSettled(takers);
    await Promise.all(takers);
  });
  return { run, isRunning: isPending, error, start: mutate, stop };
}
