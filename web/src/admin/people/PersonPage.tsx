import type { ReactNode } from "react";
import { Action } from "../../controls/Action.tsx";
import { Avatar } from "../../controls/Avatar.tsx";
import { type Edit, listChanges, nullIfEmptied } from "../../controls/changes.ts";
import { Facts } from "../../controls/Facts.tsx";
import type { Fields } from "../../controls/fields.ts";
import { Seen, Tick } from "../../controls/Inputs.tsx";
import { change } from "../../server/cache.ts";
import type { Person } from "../../server/calls.ts";
import { useDirectory } from "../../server/directory.ts";
import { adminLink } from "../parts/address.ts";
import { Section, Tag } from "../parts/Layout.tsx";
import { Tokens } from "../Tokens.tsx";
import { groupsIn, LoginLink, PersonFields } from "./fields.tsx";
import { SignInMethods } from "./SignInMethods.tsx";

export function PersonPage({ person }: { person: Person }): ReactNode {
  const { name, displayName, email, admin, disabled, groups = [] } = person;
  // An admin who demoted or disabled themselves here could not undo it.
  const isSelf = useDirectory().me.name === name;
  const actions = (
    <>
      <EditPerson person={person} isSelf={isSelf} />
      <MakeLink person={person} />
      {!disabled && !isSelf && (
        <Action
          label="Disable"
          title={`Disable ${name}`}
          run={() => change("users_disable", { name }, "users_list", "tokens_list")}
        >
          <p>Their sessions, tokens, passkeys and jobs end at once. Their messages stay.</p>
          <p>Their follow-ups, and the notes that agents keep for them, are deleted. Enabling them restores neither.</p>
        </Action>
      )}
    </>
  );
  return (
    <>
      <Section
        title={
          <>
            <Avatar name={name} /> {name}
          </>
        }
        actions={actions}
      >
        <Facts>
          {{
            "Display name": displayName,
            "Email address": email,
            Role: disabled ? <Disabled {...person} /> : admin ? "Admin" : "Member",
            Groups: groups.join(", ") || "None",
            Activity: <a href={adminLink("audit", { who: name })}>See it in the audit</a>,
          }}
        </Facts>
      </Section>
      <SignInMethods person={person} />
      {!disabled && <Tokens name={name} />}
    </>
  );
}

export function Disabled({ held, suspended }: Person): ReactNode {
  return <Tag tone="bad">{held ? "held by a restore" : suspended ? "suspended" : "disabled"}</Tag>;
}

function EditPerson({ person, isSelf }: { person: Person; isSelf: boolean }): ReactNode {
  const { name } = person;
  async function save({ groups, removePicture }: Fields, { opened, changed }: Edit): Promise<void> {
    const { added, removed } = listChanges(groupsIn(opened.groups), groupsIn(groups));
    const changes = {
      addGroups: added,
      removeGroups: removed,
      admin: changed.admin === undefined ? undefined : Boolean(changed.admin),
      displayName: nullIfEmptied(changed.displayName),
      email: nullIfEmptied(changed.email),
    };
    await change("users_update", { name, ...changes }, "users_list", "users_me");
    if (removePicture) await change("users_profile", { name, avatar: null }, "users_list");
  }
  return (
    <Action label="Edit" title={`Edit ${name}`} action="Save" run={save}>
      <PersonFields person={person} isSelf={isSelf} />
      {person.avatar && <Tick label="Remove their picture" name="removePicture" />}
      {person.subject && (
        <p className="muted">The sign-on provider sets their groups, role and address again at each sign-in.</p>
      )}
    </Action>
  );
}

function MakeLink({ person: { name, disabled } }: { person: Person }): ReactNode {
  async function make({ enable }: Fields): Promise<ReactNode> {
    return (
      <LoginLink {...(await change(enable ? "users_enable" : "users_link", { name }, "users_list", "tokens_list"))} />
    );
  }
  return (
    <Action label={disabled ? "Enable" : "Login link"} title={`Let ${name} sign in`} action="Make link" run={make}>
      {/* Someone who is disabled while this dialog is open must stay so. */}
      <Seen name="enable" value={disabled ? "yes" : ""} />
      <p>
        Whoever opens the link is signed in as {name}.{" "}
        {disabled ? "Their old tokens stay dead." : "Any earlier link stops working."}
      </p>
    </Action>
  );
}
