import { type ReactNode, useState } from "react";
import { Loaded, More, Row, Rows, Section, Tag } from "../admin/parts/Layout.tsx";
import { usePages } from "../admin/parts/reads.ts";
import { Action } from "../controls/Action.tsx";
import { Seen } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { Changes } from "./Changes.tsx";
import { AGENT_READS, type Definition, titles } from "./definition.ts";
import type { AgentTabProps } from "./tab.ts";

type Version = Result<"agents_versions">["versions"][number];

export function Versions({ agent: { name } }: AgentTabProps): ReactNode {
  const pages = usePages("agents_versions", { name }, ({ next }) => next !== undefined && { before: next });
  const newest = pages.data?.[0]?.versions[0]?.version ?? 0;
  return (
    <Section title="Versions" hint="Rolling back publishes a copy, so no version is ever lost.">
      <Loaded from={pages}>
        {(all) => (
          <Rows empty={null}>
            {all
              .flatMap(({ versions }) => versions)
              .map((version) => (
                <VersionRow key={version.version} name={name} shown={version} newest={newest} />
              ))}
          </Rows>
        )}
      </Loaded>
      <More of={pages} />
    </Section>
  );
}

function VersionRow({ name, shown, newest }: { name: string; shown: Version; newest: number }): ReactNode {
  const { version, publishedBy, publishedAt, approvedBy, restoredFrom, changed } = shown;
  const [isOpen, setOpen] = useState(false);
  const keys = changed.map((key) => titles[key as keyof Definition].toLowerCase()).join(", ");
  const what =
    version === 1 ? "Created" : restoredFrom ? `A copy of version ${restoredFrom}` : `Changed: ${keys || "nothing"}`;
  const detail = (
    <>
      {publishedBy}, <Time at={publishedAt} withDate />
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>{what}</summary>
        {isOpen && <Changes name={name} to={version} />}
      </details>
    </>
  );
  const tags = (
    <>
      {version === newest && <Tag tone="good">live</Tag>}
      {approvedBy && <Tag>approved by {approvedBy}</Tag>}
    </>
  );
  return (
    <Row title={`Version ${version}`} tags={tags} detail={detail}>
      {version !== newest && (
        <Action
          label="Roll back"
          title={`Roll ${name} back to version ${version}?`}
          run={({ seen }) => change("agents_rollback", { name, version, ifVersion: Number(seen) }, ...AGENT_READS)}
        >
          <Seen name="seen" value={newest} />
          <p>Its owners stay as they are. The rest changes like this:</p>
          <Changes name={name} from={newest} to={version} />
        </Action>
      )}
    </Row>
  );
}
