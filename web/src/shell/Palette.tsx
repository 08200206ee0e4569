import { MessageSquare, Search } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useId, useState } from "react";
import { useNames } from "../controls/Name.tsx";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { labelOf } from "../rooms/naming.ts";
import { LONGEST_QUERY, searchLink, useFindings } from "../search/findings.ts";
import { Marked } from "../search/Marked.tsx";
import { useDirectory } from "../server/directory.ts";
import { type Destination, ranked, useDestinations } from "./destinations.ts";
import { go, roomLink } from "./route.ts";

const MOST = { untyped: 50, destinations: 7, messages: 5 };

export function Palette({ peopleOnly, close }: { peopleOnly: boolean; close(): void }): ReactNode {
  const id = useId();
  const [text, setText] = useState("");
  const [moves, setMoves] = useState(0);
  const query = peopleOnly ? "" : text.trim();
  const places = ranked(useDestinations(peopleOnly), text).slice(0, query ? MOST.destinations : MOST.untyped);
  const options = [...places, ...useMessages(query)];
  const active = options.at(moves % options.length);
  const activeId = active && id + active.key;
  const { mutate, error } = useAction(async (key: string) => options.find((it) => it.key === key)?.run(), {
    onSuccess: close,
  });
  const choose = ({ key }: Destination): void => mutate(key);
  useEffect(() => {
    if (activeId) document.getElementById(activeId)?.scrollIntoView({ block: "nearest" });
  }, [activeId]);

  function onKeyDown(event: KeyboardEvent): void {
    const action = {
      ArrowDown: () => setMoves(moves + 1),
      ArrowUp: () => setMoves(moves - 1),
      Enter: () => active && choose(active),
    }[event.key];
    if (!action || event.nativeEvent.isComposing) return;
    event.preventDefault();
    action();
  }

  const label = peopleOnly ? "Find a person" : "Go to a room, person or page, or search";
  return (
    <div className="palette">
      <label>
        <Search />
        <input
          role="combobox"
          aria-label={label}
          aria-expanded={!!active}
          aria-controls={id}
          aria-activedescendant={activeId}
          placeholder={label}
          maxLength={LONGEST_QUERY}
          value={text}
          onChange={({ target }) => {
            setText(target.value);
            setMoves(0);
          }}
          onKeyDown={onKeyDown}
        />
      </label>
      <Problem error={error} />
      {!active && <p className="muted">{text ? "Nobody has that name." : "Nobody else has an account yet."}</p>}
      <div role="listbox" id={id} aria-label="Results" hidden={!active}>
        {options.map((option, index) => (
          <button
            key={option.key}
            id={id + option.key}
            type="button"
            role="option"
            className={option.icon === MessageSquare ? "found" : undefined}
            aria-selected={option === active}
            tabIndex={-1}
            onPointerMove={() => setMoves(index)}
            onClick={() => choose(option)}
          >
            <option.icon />
            <span className="grow clip">
              {option.icon === MessageSquare ? <Marked excerpt={option.title} query={query} /> : option.title}
            </span>
            <span className="muted clip">{option.hint}</span>
          </button>
        ))}
      </div>
    </div>
  );
}

/** The way to all results comes first, so that it keeps its place while the newest few arrive. */
function useMessages(query: string): Destination[] {
  const { me, rooms } = useDirectory();
  const names = useNames();
  const results = useFindings(query, MOST.messages).data?.pages[0]?.results ?? [];
  if (!query) return [];
  return [
    { key: "all", title: `Search messages for “${query}”`, hint: "", icon: Search, run: () => go(searchLink(query)) },
    ...results.map(({ id, room, thread, sender, excerpt }) => {
      const place = rooms.find(({ name }) => name === room);
      const hint = place ? `${names([sender])} in ${labelOf(place, me)}` : names([sender]);
      return { key: `${id}`, title: excerpt, hint, icon: MessageSquare, run: () => go(roomLink(room, thread, id)) };
    }),
  ];
}
