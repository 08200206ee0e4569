import { Braces } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { fieldsOf, jsonIn } from "../controls/fields.ts";
import { Choice, Lines, Seen, Text } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { labelOf } from "../rooms/naming.ts";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { go } from "../shell/route.ts";
import { adminLink, useAddress } from "./parts/address.ts";
import { Blank, Loaded, More, Row, Rows, Section, Tag } from "./parts/Layout.tsx";
import { usePages } from "./parts/reads.ts";

type Place = { key: string; room?: string };
type Shown = Result<"board_history">["versions"][number];

const CHANGES = ["board_list", "board_history"] as const;

export function Board(): ReactNode {
  const { key, room, prefix = "" } = useAddress().params;
  return key ? <History place={{ key, room }} /> : <Keys room={room} prefix={prefix} />;
}

function Keys({ room, prefix }: { room: string | undefined; prefix: string }): ReactNode {
  const { me, rooms: mine } = useDirectory();
  const rooms = mine.map((room) => [room.name, labelOf(room, me)] as const);
  const pages = usePages("board_list", { room, prefix }, ({ keys, more }) => more && { after: keys.at(-1)?.key });
  const add = (
    <Action
      label="New key"
      title={`New key on ${room ? `#${room}'s` : "the common"} board`}
      action="Save"
      look="primary"
      run={({ key = "", value = "" }) =>
        change("board_set", { key, room, value: jsonIn(value), ifVersion: 0 }, ...CHANGES)
      }
    >
      <Text label="Key" name="key" required placeholder="tasks/42" />
      <Lines label="Value" name="value" required placeholder={'{"state": "open"}'} hint="Any JSON." />
    </Action>
  );
  const none = (
    <Blank icon={<Braces />} title="No keys here">
      Agents that are allowed <code>board_set</code> keep shared state here. Each room has a board of its own.
    </Blank>
  );
  return (
    <Section
      title="Blackboard"
      hint="You see the common board and those of your own rooms, as any member does."
      actions={add}
    >
      <form
        key={`${room} ${prefix}`}
        className="filters form"
        onSubmit={(event) => {
          event.preventDefault();
          go(adminLink("board", fieldsOf(event.currentTarget)));
        }}
      >
        <Text label="Keys that start with" name="prefix" type="search" defaultValue={prefix} placeholder="tasks/" />
        <Choice label="Board" name="room" options={[["", "Common"], ...rooms]} defaultValue={room} />
        <button type="submit" className="button">
          Show
        </button>
      </form>
      <Loaded from={pages}>
        {(all) => (
          <Rows empty={none}>
            {all
              .flatMap(({ keys }) => keys)
              .map((it) => (
                <Row
                  key={it.key}
                  title={<code>{it.key}</code>}
                  to={adminLink("board", { key: it.key, room: it.room })}
                  tags={<Marks {...it} />}
                  detail={<Written {...it} />}
                />
              ))}
          </Rows>
        )}
      </Loaded>
      <More of={pages} />
    </Section>
  );
}

function History({ place }: { place: Place }): ReactNode {
  const pages = usePages("board_history", place, ({ versions, more }) => more && { before: versions.at(-1)?.version });
  const latest = pages.data?.[0]?.versions[0];
  const actions = latest && !latest.deleted && (
    <>
      <Action
        label="Edit"
        title={`Edit ${place.key}`}
        action="Save"
        run={({ value = "", version }) =>
          change("board_set", { ...place, value: jsonIn(value), ifVersion: Number(version) }, ...CHANGES)
        }
      >
        <Seen name="version" value={latest.version} />
        <Lines
          label="Value"
          name="value"
          rows={10}
          required
          defaultValue={JSON.stringify(latest.value, null, 2)}
          hint="If someone writes first, your change is refused."
        />
      </Action>
      <Action
        label="Delete"
        title={`Delete ${place.key}`}
        run={({ version }) => change("board_delete", { ...place, ifVersion: Number(version) }, ...CHANGES)}
      >
        <Seen name="version" value={latest.version} />
        <p>Agents no longer find the key. Its recent versions stay in its history.</p>
      </Action>
    </>
  );
  const back = (
    <a href={adminLink("board", { room: place.room })}>{place.room ? `#${place.room}'s board` : "the common board"}</a>
  );
  return (
    <Section title={place.key} hint={<>On {back}, newest version first.</>} actions={actions}>
      <Loaded from={pages}>
        {(all) =>
          all
            .flatMap(({ versions }) => versions)
            .map((it) => (
              <article key={it.version} className="stack tight boxed">
                <div className="row muted">
                  <span>
                    <Written {...it} />
                  </span>
                  <Marks {...it} />
                </div>
                {!it.deleted && <pre>{JSON.stringify(it.value, null, 2)}</pre>}
                {it.voices.length > 0 && <p className="muted">Shaped by {it.voices.join(", ")}</p>}
              </article>
            ))
        }
      </Loaded>
      <More of={pages} />
    </Section>
  );
}

function Written({ version, by, at }: Shown): ReactNode {
  return (
    <>
      Version {version} by {by} · <Time at={at} withDate />
    </>
  );
}

function Marks({ voices, flagged, deleted }: Shown): ReactNode {
  return (
    <>
      {deleted && <Tag>deleted</Tag>}
      {voices.some((voice) => voice.startsWith("untrusted:")) && <Tag tone="warn">untrusted</Tag>}
      {flagged && <Tag tone="bad">reads like an instruction</Tag>}
    </>
  );
}
