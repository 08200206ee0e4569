import "../admin/admin.css";
import "./evals.css";
import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { Blank, Loaded, Section } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { agentLink } from "../agents/address.ts";
import { Body } from "../agents/Body.tsx";
import { Action } from "../controls/Action.tsx";
import { type Edit, listChanges } from "../controls/changes.ts";
import { Facts } from "../controls/Facts.tsx";
import { type Fields, listIn } from "../controls/fields.ts";
import { Text, Tick } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { cost } from "../jobs/amounts.ts";
import { roomLabel } from "../rooms/naming.ts";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { useAgent, useDirectory } from "../server/directory.ts";
import { isMissing, rpc } from "../server/rpc.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import type { PageProps } from "../shell/page.ts";
import { go } from "../shell/route.ts";
import { CheckFields, checksIn } from "./CaseFields.tsx";
import { Entries } from "./Entries.tsx";
import { totalCost } from "./totals.ts";

type Transcript = Result<"jobs_transcript">;

export function TranscriptPage({ rest: [id = ""] }: PageProps): ReactNode {
  const reading = useFresh("jobs_transcript", { id });
  return (
    <main className="pane">
      <PageHeader icon={<ScrollText />} title="Transcript" />
      <Body>
        {isMissing(reading.error) ? (
          <Section title="This transcript is not here">
            <Blank icon={<ScrollText />} title="It was not kept, has gone, or is not yours to open">
              A transcript goes when it expires, or when its messages are deleted or forgotten. Until then, whoever
              asked can share it with you.
            </Blank>
          </Section>
        ) : (
          <Loaded from={reading}>{(transcript) => <Whole transcript={transcript} />}</Loaded>
        )}
      </Body>
    </main>
  );
}

function Whole({ transcript }: { transcript: Transcript }): ReactNode {
  const { id, agent, asker, room, request, at, expiresAt, sharedWith, isOwner, entries } = transcript;
  const { me, rooms } = useDirectory();
  // A transcript can be shared outside its room, but a receipt cannot.
  const hasReceipt = me.admin || rooms.some(({ name }) => name === room);
  const isListed = !!useAgent(agent);
  const calls = entries.filter((entry) => entry.kind === "model");
  const tokens = calls.reduce((sum, { tokens }) => sum + (tokens ? tokens.input + tokens.output : 0), 0);
  const hint = (
    <>
      In {roomLabel(room)}, <Time at={at} withDate />
      {hasReceipt && (
        <>
          {" · "}
          <a href={`#/receipts/${id}`}>Receipt</a>
        </>
      )}
    </>
  );
  const actions = (
    <>
      {me.name === asker && <Share transcript={transcript} />}
      {isOwner && isListed && <SaveAsCase transcript={transcript} />}
    </>
  );
  return (
    <Section title={`${agent}'s job for ${asker}`} hint={hint} actions={actions}>
      {request && (
        <p className="callout as-typed" dir="auto">
          {request}
        </p>
      )}
      <Facts>
        {{
          "Model calls": calls.length,
          Tokens: tokens.toLocaleString(),
          Cost: cost(totalCost(calls)),
          "Kept until": <Time at={expiresAt} withDate />,
          "Shared with": sharedWith.join(", "),
        }}
      </Facts>
      <Entries entries={entries} asker={asker} />
    </Section>
  );
}

function Share({ transcript: { id, asker, owners, sharedWith, sharesNotes } }: { transcript: Transcript }): ReactNode {
  const others = owners.filter((owner) => owner !== asker);
  // The server replaces the list whole. Whoever was taken off it meanwhile must not be put back.
  async function share({ people }: Fields, { opened, changed }: Edit): Promise<void> {
    const handles = listIn(people).map((handle) => handle.replace(/^@/, "").toLowerCase());
    const { added, removed } = listChanges(listIn(opened.people), handles);
    const stored = await rpc("jobs_transcript", { id });
    // An empty field stops all sharing, as its hint says.
    const kept = people ? stored.sharedWith.filter((handle) => !removed.includes(handle)) : [];
    const notes = changed.notes === undefined ? stored.sharesNotes : !!changed.notes;
    await change("jobs_share", { id, people: [...new Set([...kept, ...added])], notes }, "jobs_transcript");
  }
  return (
    <Action label="Share" action="Save" title="Share this transcript" look="" run={share}>
      <Text
        label="People"
        name="people"
        hint={`Their handles, with commas. Empty it to stop sharing.${others.length > 0 ? ` The agent's owners are ${others.join(", ")}.` : ""}`}
        among={others}
        defaultValue={sharedWith.join(", ")}
      />
      <Tick name="notes" label="Also show my own notes that the agent read" defaultChecked={sharesNotes} />
      <p className="muted">
        They will see this conversation, and the inputs of its approvals. They will not see what came from your own
        accounts, or from documents that they may not read.
      </p>
    </Action>
  );
}

function SaveAsCase({ transcript: { id, agent, request, entries } }: { transcript: Transcript }): ReactNode {
  const tools = entries.flatMap((entry) => (entry.kind === "tool" ? entry.name : []));
  return (
    <Action
      label="Save as a test case"
      action="Save"
      title="Save as a test case"
      look="primary"
      run={async (fields) => {
        await change(
          "agents_save_case",
          { agent, job: id, name: fields.name, checks: checksIn(fields) },
          "agents_cases",
        );
        go(agentLink(agent, "tests"));
      }}
    >
      <p className="muted">
        The case keeps this conversation and its tools' results, for those who may read them. It goes if one of its
        messages is edited, deleted or expires.
      </p>
      <Text
        label="Name"
        name="name"
        required
        maxLength={200}
        defaultValue={request.replace(/\s+/g, " ").slice(0, 80)}
      />
      <CheckFields tools={tools} />
    </Action>
  );
}
