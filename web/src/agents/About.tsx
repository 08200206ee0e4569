import type { ReactNode } from "react";
import { Loaded, Section } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { Action } from "../controls/Action.tsx";
import { Facts } from "../controls/Facts.tsx";
import { Seen } from "../controls/Inputs.tsx";
import { Revealed } from "../controls/Revealed.tsx";
import { change } from "../server/cache.ts";
import type { Agent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { go } from "../shell/route.ts";
import { Abilities, Problems } from "./Abilities.tsx";
import { DIRECTORY } from "./address.ts";
import { AGENT_READS, type StoredAgent } from "./definition.ts";
import { ExportButton } from "./ExportButton.tsx";
import { type AgentTabProps, mayManage } from "./tab.ts";

export function About({ agent }: AgentTabProps): ReactNode {
  const { me } = useDirectory();
  const { name, description, owners, version, approved, stopped, mayAsk } = agent;
  const isManaged = version !== undefined && mayManage(me, agent);
  return (
    <>
      <Section
        title={description || name}
        hint={mayAsk && `Talk to it in private, or add it to a room and write @${name}.`}
      >
        <Facts>
          {{
            Owners: owners?.join(", "),
            "Made in": version ? "The app" : "The configuration file",
            Version: version,
            "Approved by an admin": version && (approved ? "Yes" : "No"),
            "You may ask it": mayAsk ? "Yes" : "No",
          }}
        </Facts>
        {!isManaged && stopped && <Problems problems={[stopped]} />}
      </Section>
      {isManaged && <Details agent={agent} />}
    </>
  );
}

function Details({ agent: { name } }: { agent: Agent }): ReactNode {
  const { me } = useDirectory();
  return (
    <Loaded from={useFresh("agents_get", { name })}>
      {(stored) => (
        <>
          <Problems problems={stored.problems} />
          <Section title="Instructions" actions={me.admin && !stored.approvedBy && <Approve stored={stored} />}>
            <pre>
              <Revealed text={stored.definition.instructions || "It has none."} />
            </pre>
            {!stored.approvedBy && (
              <p className="muted">
                Until an admin approves this version, it reads only what {stored.editors.join(" and ")} may also read.
              </p>
            )}
          </Section>
          <Section title="What it can do">
            <Abilities effects={stored} />
          </Section>
          <div className="row">
            <ExportButton name={name} />
            <Delete stored={stored} />
          </div>
        </>
      )}
    </Loaded>
  );
}

function Approve({ stored: { name, version } }: { stored: StoredAgent }): ReactNode {
  return (
    <Action
      label="Approve"
      title={`Approve this version of ${name}?`}
      run={(fields) => change("agents_approve", { name, version: Number(fields.version) }, ...AGENT_READS)}
    >
      <Seen name="version" value={version} />
      <p>
        It can then read all that its asker may read, and use their accounts without asking. Read its instructions and
        tools first. The next change by anyone but an admin needs approving again.
      </p>
    </Action>
  );
}

function Delete({ stored: { name, version } }: { stored: StoredAgent }): ReactNode {
  async function remove(seen: number): Promise<void> {
    await change("agents_delete", { name, ifVersion: seen }, "agents_list");
    go(DIRECTORY);
  }
  return (
    <Action label="Delete" title={`Delete ${name}?`} run={(fields) => remove(Number(fields.version))}>
      <Seen name="version" value={version} />
      <p>Its versions and schedules go for good, and its name cannot be used again. Its messages and documents stay.</p>
    </Action>
  );
}
