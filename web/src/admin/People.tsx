import { type ReactNode, useState } from "react";
import { Action } from "../controls/Action.tsx";
import { Avatar } from "../controls/Avatar.tsx";
import type { Fields } from "../controls/fields.ts";
import { Text } from "../controls/Inputs.tsx";
import { change } from "../server/cache.ts";
import type { Person } from "../server/calls.ts";
import { adminLink, useAddress } from "./parts/address.ts";
import { Blank, counted, Loaded, Row, Rows, Section, Tag } from "./parts/Layout.tsx";
import { useFresh } from "./parts/reads.ts";
import { groupsIn, handleIn, LoginLink, PersonFields } from "./people/fields.tsx";
import { Disabled, PersonPage } from "./people/PersonPage.tsx";
import { describeSignIn } from "./people/SignInMethods.tsx";

const MOST_SHOWN = 200;

export function People(): ReactNode {
  const [, name] = useAddress().path;
  return (
    <Loaded from={useFresh("users_list", {})}>
      {({ users }) => {
        const user = users.find((it) => it.name === name);
        if (user) return <PersonPage person={user} />;
        return name ? <Blank title={`Nobody is named ${name}`} /> : <Everyone users={users} />;
      }}
    </Loaded>
  );
}

function Everyone({ users }: { users: Person[] }): ReactNode {
  const { group } = useAddress().params;
  const [text, setText] = useState("");
  const memberships = users.flatMap(({ groups = [] }) => groups);
  const sought = text.trim().toLowerCase().replace(/^@/, "");
  const found = users.filter(
    (it) =>
      [it.name, it.displayName, it.email].some((known) => known?.toLowerCase().includes(sought)) &&
      (!group || it.groups?.includes(group)),
  );
  return (
    <Section
      title="People"
      hint="Choose a person to change their groups, role, sign-in and tokens."
      actions={<AddPerson />}
    >
      <div className="row">
        <input
          className="find"
          type="search"
          aria-label="Find a person"
          placeholder="Find a person"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        {[...new Set(memberships)].sort().map((name) => (
          <a
            key={name}
            className="filter"
            aria-current={name === group}
            href={adminLink("people", { group: name === group ? "" : name })}
          >
            {name} <span className="muted">{memberships.filter((it) => it === name).length}</span>
          </a>
        ))}
      </div>
      <Rows empty={<Blank title="Nobody matches" />}>
        {found.slice(0, MOST_SHOWN).map((person) => (
          <PersonRow key={person.name} {...person} />
        ))}
      </Rows>
      {found.length > MOST_SHOWN && (
        <p className="muted">And {counted(found.length - MOST_SHOWN, "other")}. Type a name to find one.</p>
      )}
      {users.length === 1 && (
        <Blank title="It is only you so far">Add a person, and send them the login link that you get.</Blank>
      )}
    </Section>
  );
}

function PersonRow(person: Person): ReactNode {
  const { name, displayName, email, admin, disabled, groups = [] } = person;
  return (
    <Row
      icon={<Avatar name={name} />}
      title={name}
      to={adminLink(`people/${name}`)}
      tags={
        <>
          {displayName && <bdi className="muted">{displayName}</bdi>}
          {disabled ? <Disabled {...person} /> : admin && <Tag tone="info">admin</Tag>}
        </>
      }
      detail={[email, describeSignIn(person), groups.length > 0 && `in ${groups.join(", ")}`]
        .filter(Boolean)
        .join(" · ")}
    />
  );
}

function AddPerson(): ReactNode {
  async function add({ name = "", displayName, email, groups, admin }: Fields): Promise<ReactNode> {
    // A full name becomes a handle such as ada-lovelace, and is kept as it was typed too.
    displayName ??= /^[^@]+\s/.test(name) ? name : undefined;
    const person = { name: handleIn(name), displayName, email, groups: groupsIn(groups), admin: Boolean(admin) };
    return <LoginLink {...(await change("users_add", person, "users_list"))} />;
  }
  return (
    <Action label="Add person" title="Add a person" look="primary" run={add}>
      <Text
        label="Name"
        name="name"
        required
        pattern=".*\S.*"
        placeholder="ada"
        hint="Their handle, as in @ada. It cannot be changed."
      />
      <PersonFields />
    </Action>
  );
}
