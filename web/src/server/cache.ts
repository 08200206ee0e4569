import {
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryFilters,
  type UseMutationResult,
  type UseQueryOptions,
  type UseQueryResult,
  useQuery,
} from "@tanstack/react-query";
import { isTransient, retryDelayMs } from "../../../src/sdk/client/backoff.ts";
import { useAction } from "../controls/once.ts";
import type { Calls, Input, Read, Result } from "./calls.ts";
import { isSignedOut, rpc } from "./rpc.ts";

const LONGEST_WAIT_MS = 2000;
const SOON_MS = 500;

export function noticeSignOut(error: unknown): void {
  if (isSignedOut(error)) cache.setQueryData(["users_me"], null);
}

/** Results are kept under `[capability, input]`. Nothing goes stale by time: the event stream says what has changed. */
export const cache = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    queries: {
      staleTime: Number.POSITIVE_INFINITY,
      // The server may be on this very machine, where being offline does not matter.
      networkMode: "always",
      // A refusal that will hold for a while is shown at once.
      retry: (failures, error) => failures < 2 && isTransient(error) && (error.retryAfterMs ?? 0) <= LONGEST_WAIT_MS,
      retryDelay: (failures, error) => retryDelayMs(failures + 2, error, LONGEST_WAIT_MS),
    },
    // A write is sent once, and never kept for when the network is back.
    mutations: { networkMode: "always", retry: false },
  },
});

/** A read that is under way may have missed the change, so it starts again too. */
export async function refresh(filters: QueryFilters): Promise<void> {
  await cache.cancelQueries(filters);
  await cache.invalidateQueries(filters);
}

const due = new Set<Read>();

/** Reads these again in a moment, once for a run of changes. */
export function refreshSoon(...reads: Read[]): void {
  for (const read of reads.filter((it) => !due.has(it))) {
    due.add(read);
    setTimeout(() => {
      due.delete(read);
      void refresh({ queryKey: [read] });
    }, SOON_MS);
  }
}

/** It can be repeated at any time, so it takes no capability that writes. */
export function useRead<Name extends Read>(
  name: Name,
  input: Input<Name>,
  options?: Omit<UseQueryOptions<Result<Name>>, "queryKey">,
): UseQueryResult<Result<Name>> {
  return useQuery({ queryKey: [name, input], queryFn: () => rpc(name, input), ...options });
}

/** Settles once the reads that it `changes` are fresh. A refusal often means that they were not. */
export async function change<Name extends keyof Calls>(
  name: Name,
  input: Input<Name>,
  ...changes: Read[]
): Promise<Result<Name>> {
  const freshen = (): Promise<unknown> => Promise.all(changes.map((read) => refresh({ queryKey: [read] })));
  const result = await rpc(name, input).catch((error) => {
    void freshen();
    throw error;
  });
  await freshen();
  return result;
}

export function useWrite<Name extends keyof Calls>(
  name: Name,
  ...changes: Read[]
): UseMutationResult<Result<Name>, Error, Input<Name>> {
  return useAction((input) => change(name, input, ...changes));
}
