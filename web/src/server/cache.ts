import {
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryFilters,
  type UseMutationResult,
  type UseQueryOptions,
  type UseQueryResult,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import type { Calls, Input, Result } from "./calls.ts";
import { CallError, isSignedOut, rpc } from "./rpc.ts";

function onError(error: Error): void {
  if (isSignedOut(error)) cache.setQueryData(["users_me"], null);
}

/** Results are kept under `[capability, input]`. Nothing goes stale by time: the event stream says what has changed. */
export const cache = new QueryClient({
  queryCache: new QueryCache({ onError }),
  mutationCache: new MutationCache({ onError }),
  defaultOptions: {
    queries: {
      staleTime: Number.POSITIVE_INFINITY,
      // The server may be on this very machine, where being offline does not matter.
      networkMode: "always",
      retry: (failures, error) => failures < 2 && error instanceof CallError && (error.status || 500) >= 429,
    },
    mutations: { networkMode: "always" },
  },
});

/** A read that is under way may have missed the change, so it starts again too. */
export async function refresh(filters: QueryFilters): Promise<void> {
  await cache.cancelQueries(filters);
  await cache.invalidateQueries(filters);
}

export function useRead<Name extends keyof Calls>(
  name: Name,
  input: Input<Name>,
  options?: Omit<UseQueryOptions<Result<Name>>, "queryKey">,
): UseQueryResult<Result<Name>> {
  return useQuery({ queryKey: [name, input], queryFn: () => rpc(name, input), ...options });
}

/** It stays pending until the reads that it `changes` are fresh. A refusal often means that they were not. */
export function useWrite<Name extends keyof Calls>(
  name: Name,
  ...changes: (keyof Calls)[]
): UseMutationResult<Result<Name>, Error, Input<Name>> {
  return useMutation({
    mutationFn: (input) => rpc(name, input),
    onSettled(_, error) {
      const refreshed = Promise.all(changes.map((read) => refresh({ queryKey: [read] })));
      return error ? undefined : refreshed;
    },
  });
}
