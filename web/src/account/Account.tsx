import "./account.css";
import { CircleUser } from "lucide-react";
import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { useDirectory, usePerson } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { Clients } from "./Clients.tsx";
import { Connections } from "./Connections.tsx";
import { EditProfile } from "./EditProfile.tsx";
import { Passkeys } from "./Passkeys.tsx";
import { SignOut } from "./SignOut.tsx";
import { TimeZone } from "./TimeZone.tsx";
import { Tokens } from "./Tokens.tsx";

export function Account(): ReactNode {
  const { name, email, admin, groups = [] } = useDirectory().me;
  const person = usePerson(name);
  return (
    <main className="pane">
      <PageHeader icon={<CircleUser />} title="Account" />
      <div className="account-page">
        <div className="stack">
          <div className="profile">
            <Avatar name={name} />
            <div className="grow who">
              <h2>{person?.displayName ?? name}</h2>
              <p className="muted">{[`@${name}`, email].filter(Boolean).join(" · ")}</p>
              <p className="muted">
                {admin ? "Admin" : "Member"}
                {groups.length > 0 && ` · in ${groups.join(", ")}`}
              </p>
            </div>
            <div className="row">
              {person && <EditProfile person={person} />}
              <SignOut look="button" />
            </div>
          </div>
          <TimeZone />
          <Passkeys />
          <Connections />
          <Clients />
          <Tokens />
        </div>
      </div>
    </main>
  );
}
