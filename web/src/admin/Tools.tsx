import { Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Action } from "../controls/Action.tsx";
import { Seen } from "../controls/Inputs.tsx";
import { change, useRead } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { PinDiff } from "./PinDiff.tsx";
import { Blank, counted, Loaded, Row, Rows, Section, Tag } from "./parts/Layout.tsx";
import { useWatched } from "./parts/reads.ts";

type Review = Result<"tools_changes">["servers"][number];

const tones = { up: "good", starting: "info", down: "bad", idle: "" };

export function Tools(): ReactNode {
  const health = useWatched("tools_health", {});
  const none = (
    <Blank
      icon={<Wrench />}
      title="No tool servers yet"
      example={"tools:\n  crm:\n    url: https://crm.example.com/mcp"}
    >
      Add an MCP server to wardroom.yaml, then name its tools in an agent's rules.
    </Blank>
  );
  return (
    <>
      <Section title="Tool servers" hint="As this Wardroom server sees them.">
        <Loaded from={health}>
          {({ servers }) => (
            <Rows empty={none}>
              {servers.map(({ server, state, tools, restarts, reason, detail, warnings }) => (
                <Row
                  key={server}
                  title={server}
                  tags={<Tag tone={tones[state]}>{state}</Tag>}
                  detail={
                    <div className="stack tight">
                      <p>
                        {[counted(tools, "tool"), restarts > 0 && counted(restarts, "restart"), reason]
                          .filter(Boolean)
                          .join(" · ")}
                      </p>
                      {detail && <pre>{detail}</pre>}
                      <Warnings warnings={warnings} />
                    </div>
                  }
                />
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
      {!!health.data?.servers.length && <Pins />}
    </>
  );
}

/** Asked for by a click alone: it contacts every server, and a diff must not change while it is being read. */
function Pins(): ReactNode {
  const [wanted, setWanted] = useState(false);
  const changes = useRead("tools_changes", {}, { enabled: wanted, gcTime: 0 });
  const check = (
    <button
      type="button"
      className="button"
      aria-disabled={changes.isFetching}
      onClick={() => (wanted ? changes.refetch({ cancelRefetch: false }) : setWanted(true))}
    >
      Check for changes
    </button>
  );
  return (
    <Section
      title="Pins"
      hint="A tool that differs from wardroom.lock is withheld from agents until you pin it again."
      actions={check}
    >
      {wanted && (
        <Loaded from={changes}>{({ servers }) => servers.map((it) => <Reviewed key={it.server} {...it} />)}</Loaded>
      )}
    </Section>
  );
}

const states: Record<Review["state"], [tone: string, words: string]> = {
  same: ["good", "as pinned"],
  changed: ["warn", "changed"],
  new: ["info", "not pinned yet"],
  down: ["bad", "could not be asked"],
  unseen: ["", "not checked"],
};

function Reviewed({ server, state, reason, changes, warnings, digest }: Review): ReactNode {
  return (
    <article className="stack tight boxed" aria-label={server}>
      <div className="row">
        <h3>{server}</h3>
        <Tag tone={states[state][0]}>{states[state][1]}</Tag>
        <span className="grow" />
        {digest && state !== "same" && (
          <Action
            label="Pin"
            title={`Pin ${server}`}
            run={({ digest = "" }) =>
              change("tools_pin", { servers: [{ server, digest }] }, "tools_changes", "tools_health")
            }
          >
            <Seen name="digest" value={digest} />
            <p>Agents get exactly what is shown here. If {server} has changed again since, nothing is pinned.</p>
          </Action>
        )}
      </div>
      {reason && <p className="muted">{reason}</p>}
      <Warnings warnings={warnings} />
      {changes.map((it) => (
        <PinDiff key={`${it.section} ${it.name}`} {...it} />
      ))}
    </article>
  );
}

function Warnings({ warnings }: { warnings: string[] }): ReactNode {
  return warnings.map((warning) => (
    <p key={warning} className="callout warn">
      {warning}
    </p>
  ));
}
