import { Bot } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Action } from "../controls/Action.tsx";
import { Avatar } from "../controls/Avatar.tsx";
import { Facts } from "../controls/Facts.tsx";
import { Text } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Agent, Result } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { Pause, Resume } from "./Pauses.tsx";
import { adminLink, useAddress } from "./parts/address.ts";
import { Blank, Loaded, Row, Rows, Section, Tag } from "./parts/Layout.tsx";
import { useFresh } from "./parts/reads.ts";
import { Tokens } from "./Tokens.tsx";
import { termsOf } from "./Why.tsx";

type Permissions = Result<"agents_permissions">;
type Permission = Permissions["capabilities"][number];

const standings: Record<Permission["standing"], [tone: string, words: string]> = {
  runs: ["good", "allowed"],
  asks: ["warn", "asks a person"],
  some: ["info", "for some askers"],
  grantable: ["info", "needs a grant"],
  barred: ["bad", "out of reach"],
};

export function Agents(): ReactNode {
  const [, chosen] = useAddress().path;
  const { agents } = useDirectory();
  const pauses = useFresh("pauses_list", {}).data?.pauses ?? [];
  const agent = agents.find(({ name }) => name === chosen);
  if (agent) return <OneAgent agent={agent} paused={pauses.some((it) => it.agent === chosen)} />;
  if (chosen) return <Blank title={`No agent is named ${chosen}`} />;
  const none = (
    <Blank
      icon={<Bot />}
      title="No agents yet"
      example={"agents:\n  scribe:\n    model: main\n    allow: [knowledge_search]"}
    >
      Add one to wardroom.yaml. It appears here as soon as you save the file.
    </Blank>
  );
  return (
    <Section title="Agents" hint="Choose an agent to see what it can do. Its rules are in wardroom.yaml.">
      <Rows empty={none}>
        {agents.map(({ name, kind, description }) => (
          <Row
            key={name}
            icon={<Avatar name={name} />}
            title={name}
            to={adminLink(`agents/${name}`)}
            detail={description}
            tags={
              <>
                <Tag>{kind}</Tag>
                {pauses.some((it) => it.everything || it.agent === name) && <Tag tone="warn">paused</Tag>}
              </>
            }
          />
        ))}
      </Rows>
    </Section>
  );
}

function OneAgent({ agent: { name, kind, description }, paused }: { agent: Agent; paused: boolean }): ReactNode {
  return (
    <Loaded from={useFresh("agents_permissions", { agent: name })}>
      {(permissions) => (
        <>
          <Section
            title={
              <>
                <Avatar name={name} /> {name} {paused && <Tag tone="warn">paused</Tag>}
              </>
            }
            hint={description}
            actions={paused ? <Resume target={{ agent: name }} /> : <Pause agent={name} />}
          >
            <Facts>
              {{
                "Runs as": permissions.model ? `The model ${permissions.model}` : kind,
                Ceiling: permissions.ceiling,
                Askers: permissions.askers ? permissions.askers.join(", ") || "Nobody" : "Every local person",
                Denials: <a href={adminLink("audit", { who: name, outcome: "denied" })}>See them in the audit</a>,
              }}
            </Facts>
          </Section>
          <Abilities agent={name} {...permissions} />
          <Trust agent={name} />
          <Tokens name={name} />
        </>
      )}
    </Loaded>
  );
}

function Abilities({ agent, capabilities, onScreen, idle }: Permissions & { agent: string }): ReactNode {
  const [text, setText] = useState("");
  const asker = useDirectory().me.name;
  const found = capabilities
    .filter(({ name }) => name.toLowerCase().includes(text.trim().toLowerCase()))
    .sort((a, b) => Number(b.rules.length > 0) - Number(a.rules.length > 0));
  const none = (
    <Blank title="It has nothing of that name">
      <a href={adminLink("why", { caller: agent, asker, capability: text })}>Ask why not</a>
    </Blank>
  );
  return (
    <Section
      title="Permissions"
      hint="As the gate sees them in a job. A room can lower the ceiling, and untrusted words make a write ask."
      actions={
        <input
          className="find"
          type="search"
          aria-label="Find a capability"
          placeholder="Find a capability"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      }
    >
      {onScreen.map((rule) => (
        <p key={rule.path} className="callout">
          <span>
            In its asker's own tab it also has what matches <code>{rule.name}</code>, by {rule.path} {termsOf(rule)}
          </span>
        </p>
      ))}
      {idle.map(({ path, name }) => (
        <p key={path} className="callout warn">
          {path} names {name}, which matches no capability now.
        </p>
      ))}
      <Rows empty={none}>
        {found.map(({ name, effect, standing, rules, unavailable }) => (
          <Row
            key={name}
            title={<code>{name}</code>}
            to={adminLink("why", { caller: agent, asker, capability: name })}
            tags={
              <>
                <Tag tone={standings[standing][0]}>{standings[standing][1]}</Tag>
                {rules.some(({ when }) => when) && <Tag>on a condition</Tag>}
                <Tag>{effect}</Tag>
                {unavailable && <Tag tone="warn">unavailable now</Tag>}
              </>
            }
            detail={
              rules.length === 0
                ? "Needs no rule."
                : rules.map((rule) => (
                    <div key={rule.path}>
                      {rule.path} {termsOf(rule)}
                    </div>
                  ))
            }
          />
        ))}
      </Rows>
    </Section>
  );
}

function Trust({ agent }: { agent: string }): ReactNode {
  return (
    <Loaded from={useFresh("trust_get", { agent })}>
      {({ level, changes }) => (
        <Section
          title={`Trust: ${level.toFixed(2)}`}
          hint="From 0 to 1. It weighs this agent's requests for grants, and gives it nothing by itself."
          actions={
            <Action
              label="Set trust"
              title={`Trust in ${agent}`}
              action="Save"
              run={async (_, { changed }) =>
                changed.level && change("trust_set", { agent, level: Number(changed.level) }, "trust_get")
              }
            >
              <Text
                label="Level"
                name="level"
                type="number"
                min={0}
                max={1}
                step={0.01}
                defaultValue={level}
                required
              />
            </Action>
          }
        >
          <Rows empty={null}>
            {changes.slice(0, 5).map(({ level, by, at }) => (
              <Row key={at} title={`${by} set it to ${level.toFixed(2)}`} detail={<Time at={at} withDate />} />
            ))}
          </Rows>
        </Section>
      )}
    </Loaded>
  );
}
