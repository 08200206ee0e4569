import { Bot, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Blank, counted, Row, Rows, Section, Tag } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { Avatar } from "../controls/Avatar.tsx";
import { Tick } from "../controls/Inputs.tsx";
import type { Agent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { agentLink, NEW } from "./address.ts";
import { Body } from "./Body.tsx";
import { ConnectModel } from "./ConnectModel.tsx";
import { ExportButton } from "./ExportButton.tsx";
import { matchesWords } from "./search.ts";
import { TalkButton } from "./TalkButton.tsx";

const PAGE = 50;

/** Where people find agents: first their own, then those that they may ask. */
export function Directory(): ReactNode {
  const { me, agents } = useDirectory();
  const mayBuild = useFresh("agents_options", {}).data?.mayBuild;
  const [typed, setTyped] = useState("");
  const [shown, setShown] = useState(PAGE);
  const [onlyUnapproved, setOnlyUnapproved] = useState(false);
  const isOwn = ({ owners }: Agent): boolean => owners?.includes(me.name) === true;
  const rank = (agent: Agent): number => (isOwn(agent) ? 0 : agent.mayAsk ? 1 : 2);
  const found = agents
    .filter(({ name, description, owners = [] }) => matchesWords(typed, [name, description, ...owners]))
    .filter(({ approved }) => !onlyUnapproved || approved === false)
    .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
  const none = (
    <Blank icon={<Bot />} title={agents.length > 0 ? "No agent matches" : "No agents yet"}>
      {mayBuild ? "Make one with New agent." : "The operator can let you make one, under builders."}
    </Blank>
  );
  const actions = (
    <>
      <input
        type="search"
        className="find"
        aria-label="Find an agent"
        placeholder="Find an agent"
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      {mayBuild && (
        <a className="button primary" href={agentLink(NEW)}>
          <Plus /> New agent
        </a>
      )}
    </>
  );
  return (
    <main className="pane">
      <PageHeader icon={<Bot />} title="Agents" />
      <Body>
        {me.admin && <ConnectModel />}
        <Section title="Directory" hint="Talk to one in private, or add it to a room and mention it." actions={actions}>
          {me.admin && agents.some(({ version }) => version) && (
            <div className="row form">
              <div className="grow">
                <Tick
                  label="Only those that no admin has approved"
                  checked={onlyUnapproved}
                  onChange={({ target }) => setOnlyUnapproved(target.checked)}
                />
              </div>
              <ExportButton />
            </div>
          )}
          <p className="unseen" role="status">
            {typed && counted(found.length, "agent")}
          </p>
          <Rows empty={none}>
            {found.slice(0, shown).map((agent) => (
              <Row
                key={agent.name}
                icon={<Avatar name={agent.name} />}
                title={agent.name}
                to={agentLink(agent.name)}
                tags={
                  <>
                    {isOwn(agent) && <Tag tone="info">yours</Tag>}
                    {agent.stopped ? <Tag tone="warn">stopped</Tag> : !agent.mayAsk && <Tag>not open to you</Tag>}
                  </>
                }
                detail={agent.description}
              >
                <TalkButton agent={agent} />
              </Row>
            ))}
          </Rows>
          {found.length > shown && (
            <button type="button" className="button" onClick={() => setShown(shown + PAGE)}>
              Show more
            </button>
          )}
        </Section>
      </Body>
    </main>
  );
}
