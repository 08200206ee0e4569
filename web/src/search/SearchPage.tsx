import { Search } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Problem } from "../controls/Problem.tsx";
import { inOrder, labelOf } from "../rooms/naming.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import type { PageProps } from "../shell/page.ts";
import { roomLink, useRoute } from "../shell/route.ts";
import { Finding } from "./Finding.tsx";
import { LONGEST_QUERY, searchLink, useFindings } from "./findings.ts";
import { Marked } from "./Marked.tsx";

const PER_PAGE = 30;

export function SearchPage({ rest: [named = ""] }: PageProps): ReactNode {
  const { me, rooms } = useDirectory();
  const [query, setQuery] = useState(named);
  const route = useRoute();
  const namedRoom = (route.page === "other" && rooms.find(({ name }) => name === route.params.in)?.name) || "";
  const [room, setRoom] = useState(namedRoom);
  const box = useRef<HTMLInputElement>(null);
  useEffect(() => {
    setQuery(named);
    setRoom(namedRoom);
  }, [named, namedRoom]);
  useEffect(() => box.current?.focus(), []);
  // So that Back, from a result, finds the search again.
  const remember = (where: string): void => history.replaceState(null, "", searchLink(query, where));
  const { data, error, refetch, hasNextPage, fetchNextPage } = useFindings(query, PER_PAGE, room || undefined);
  const results = data?.pages.flatMap((page) => page.results) ?? [];
  return (
    <main className="pane">
      <PageHeader icon={<Search />} title="Search" />
      <div className="findings">
        <div className="stack">
          <div className="row">
            <div className="field grow">
              <input
                ref={box}
                type="search"
                aria-label="Search messages"
                placeholder="Search messages"
                maxLength={LONGEST_QUERY}
                value={query}
                onChange={({ target }) => setQuery(target.value)}
                onBlur={() => remember(room)}
              />
            </div>
            <div className="field">
              <select
                aria-label="Where"
                value={room}
                onChange={({ target }) => {
                  setRoom(target.value);
                  remember(target.value);
                }}
              >
                <option value="">Everywhere</option>
                {inOrder(rooms, me).map((it) => (
                  <option key={it.name} value={it.name}>
                    {labelOf(it, me)}
                  </option>
                ))}
              </select>
            </div>
          </div>
          <Problem error={error} retry={refetch} />
          {data?.pages.some(({ partial }) => partial) && (
            <p className="callout warn">Not every message was searched. Add a word, or try again in a moment.</p>
          )}
          {results.length > 0 && (
            <ul className="people" aria-label="Results">
              {results.map((found) => (
                <li key={found.id}>
                  <Finding {...found} link={roomLink(found.room, found.thread, found.id)}>
                    <Marked excerpt={found.excerpt} query={query} />
                  </Finding>
                </li>
              ))}
            </ul>
          )}
          {hasNextPage && (
            <button type="button" className="button" onClick={() => fetchNextPage({ cancelRefetch: false })}>
              Show older results
            </button>
          )}
          {results.length === 0 && !error && (
            <div className="empty" role="status">
              <Search />
              <h2>{data ? "No message matches" : "Search your rooms"}</h2>
              <p>A message must hold every word. Put a phrase in "quotes". Case and accents do not matter.</p>
            </div>
          )}
        </div>
      </div>
    </main>
  );
}
