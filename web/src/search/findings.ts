import { type InfiniteData, type UseInfiniteQueryResult, useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { wordsIn } from "../../../src/kernel/search/analyser.ts";
import type { Result } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";

const PAUSE_MS = 150;

export const LONGEST_QUERY = 200;

export function searchLink(query: string, room?: string): string {
  return `#/search/${encodeURIComponent(query.toWellFormed())}${room ? `?in=${encodeURIComponent(room)}` : ""}`;
}

/** Searches once typing pauses. Nothing is kept, since a message may be gone by the next time. */
export function useFindings(
  typed: string,
  limit: number,
  room?: string,
): UseInfiniteQueryResult<InfiniteData<Result<"rooms_search">>> {
  const [query, setQuery] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(setQuery, PAUSE_MS, typed);
    return () => clearTimeout(timer);
  }, [typed]);
  const enabled = wordsIn(query).length > 0;
  return useInfiniteQuery({
    queryKey: ["rooms_search", query, limit, room],
    queryFn: ({ pageParam: before }) => rpc("rooms_search", { query, limit, room, before }),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: ({ results, more }) => (more ? results.at(-1)?.id : undefined),
    placeholderData: (previous) => (enabled ? previous : undefined),
    enabled,
    gcTime: 0,
  });
}
