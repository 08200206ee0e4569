import "../admin/admin.css";
import "./memory.css";
import { Brain } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Blank, Loaded, More, Rows, Section } from "../admin/parts/Layout.tsx";
import { useFresh, usePages } from "../admin/parts/reads.ts";
import { fieldsOf } from "../controls/fields.ts";
import { roomLabel } from "../rooms/naming.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { AddNote } from "./AddNote.tsx";
import { type Note, NoteRow } from "./NoteRow.tsx";

/** Where a person reads and corrects what agents know of them and of their rooms. */
export function Memory(): ReactNode {
  const [query, setQuery] = useState<string>();
  return (
    <main className="pane">
      <PageHeader icon={<Brain />} title="Memory" />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else to focus */}
      <div className="admin-page" tabIndex={0}>
        <div className="stack">
          <div className="row note-tools">
            <search className="grow">
              <form
                className="row"
                onSubmit={(event) => {
                  event.preventDefault();
                  setQuery(fieldsOf(event.currentTarget).query);
                }}
              >
                <div className="field grow">
                  <input
                    type="search"
                    name="query"
                    maxLength={200}
                    aria-label="Search notes"
                    placeholder="Search notes"
                    onChange={({ target }) => target.value === "" && setQuery(undefined)}
                  />
                </div>
                <button type="submit" className="button">
                  Search
                </button>
              </form>
            </search>
            <AddNote />
          </div>
          {query ? <Matches query={query} /> : <AllNotes />}
        </div>
      </div>
    </main>
  );
}

function AllNotes(): ReactNode {
  const pages = usePages("memory_list", {}, ({ next }) => !!next && { before: next });
  const none = (
    <Blank icon={<Brain />} title="No notes yet">
      Ask an agent to remember something, or add a note yourself.
    </Blank>
  );
  return (
    <Loaded from={pages}>
      {(all) => (
        <>
          <Groups notes={all.flatMap(({ notes }) => notes)} empty={!pages.hasNextPage && none} />
          <More of={pages}>Show older notes</More>
        </>
      )}
    </Loaded>
  );
}

function Matches({ query }: { query: string }): ReactNode {
  const found = useFresh("memory_search", { query });
  return (
    <Loaded from={found}>
      {({ notes, partial }) => (
        <>
          <Groups notes={notes} empty={<Blank title="No note has those words" />} />
          {partial && <p className="muted">Your oldest notes were not searched.</p>}
        </>
      )}
    </Loaded>
  );
}

/** Shows a person's own notes first, and then each room's. */
function Groups({ notes, empty }: { notes: Note[]; empty: ReactNode }): ReactNode {
  if (notes.length === 0) return empty;
  const rooms = [...new Set(notes.map(({ room = "" }) => room))].sort();
  return rooms.map((name) => (
    <Section
      key={name}
      title={name ? `In ${roomLabel(name)}` : "About you"}
      hint={
        name
          ? "Used in this room, whoever asks. Its members can read and change them."
          : "Only you can read these. An agent uses them in your private room with it, unless you share one."
      }
    >
      <Rows empty={null}>
        {notes
          .filter(({ room = "" }) => room === name)
          .map((note) => (
            <NoteRow key={note.id} note={note} />
          ))}
      </Rows>
    </Section>
  ));
}
