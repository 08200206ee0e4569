import "./evals.css";
import { FlaskConical } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Blank, counted, Loaded, Row, Rows, Section } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { unpublishedChanges } from "../agents/draft.ts";
import type { AgentTabProps } from "../agents/tab.ts";
import { Action } from "../controls/Action.tsx";
import type { Fields } from "../controls/fields.ts";
import { Choice, Lines, Text } from "../controls/Inputs.tsx";
import { Problem } from "../controls/Problem.tsx";
import { change, useRead } from "../server/cache.ts";
import type { Agent } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { CheckFields, checksIn, describeChecks, ResultFields, resultsIn, type SavedCase } from "./CaseFields.tsx";
import { Comparison } from "./Comparison.tsx";
import { type Side, useRunner } from "./runs.ts";

/** How many of an agent's versions can be chosen, newest first. */
const LISTED_VERSIONS = 100;

export function TestsTab({ agent }: AgentTabProps): ReactNode {
  const { name } = agent;
  const reading = useFresh("agents_cases", { agent: name });
  const empty = (
    <Blank icon={<FlaskConical />} title="No test cases yet">
      Open the transcript of an answer and save it as a case, or write one by hand.
    </Blank>
  );
  return (
    <Loaded from={reading}>
      {({ cases, withheld }) => (
        <>
          {cases.length > 0 && <RunCases agent={agent} cases={cases} />}
          <Section title="Test cases" actions={<EditCase agent={name} />}>
            <Rows empty={empty}>
              {[
                ...cases.map((saved) => (
                  <Row key={saved.id} title={saved.name} detail={describeChecks(saved.checks)}>
                    <EditCase agent={name} saved={saved} />
                    <DeleteCase agent={name} id={saved.id} name={`"${saved.name}"`} />
                  </Row>
                )),
                ...withheld.map(({ id, savedBy }) => (
                  <Row
                    key={id}
                    title={`A case of ${savedBy}'s`}
                    detail="You may not read its source, so you cannot run it."
                  >
                    <DeleteCase agent={name} id={id} name={`this case of ${savedBy}'s`} />
                  </Row>
                )),
              ]}
            </Rows>
          </Section>
        </>
      )}
    </Loaded>
  );
}

/** Returns the versions that can be tested, newest first. A draft that is open in the Edit tab is the newest. */
function useSides({ name, version }: Agent): Side[] {
  const changes = unpublishedChanges(name);
  const stored = useRead("agents_get", { name }, { enabled: !!changes }).data;
  if (!version) return [{ title: "As configured", choice: {} }];
  const versions = Array.from({ length: Math.min(version, LISTED_VERSIONS) }, (_, age) => ({
    title: `Version ${version - age}${age === 0 ? " (live)" : ""}`,
    choice: { version: version - age },
  }));
  const draft = changes && stored && { title: "Your draft", choice: { draft: { ...stored.definition, ...changes } } };
  return draft ? [draft, ...versions] : versions;
}

function RunCases({ agent, cases }: { agent: Agent; cases: SavedCase[] }): ReactNode {
  const sides = useSides(agent);
  const [chosen, choose] = useState<{ tested?: string; against?: string }>({});
  const tested = sides.find(({ title }) => title === chosen.tested) ?? (sides[0] as Side);
  const others = sides.filter((side) => side !== tested);
  const against =
    chosen.against === "" ? undefined : (others.find(({ title }) => title === chosen.against) ?? others[0]);
  const { run, isRunning, error, start, stop } = useRunner(agent.name);
  const progress = run && `${run.results.size} of ${counted(run.cases.length, "case")} done.`;
  return (
    <Section
      title="Run the tests"
      hint="The model is called, and costs what it always does. No tool is called, and nothing is posted."
    >
      <div className="row versions-to-test">
        {others.length > 0 && (
          <>
            <Choice
              label="Test"
              options={sides.map(({ title }) => title)}
              value={tested.title}
              onChange={({ target }) => choose({ ...chosen, tested: target.value })}
            />
            <Choice
              label="Compare with"
              options={[...others.map(({ title }) => title), ["", "Nothing"]]}
              value={against?.title ?? ""}
              onChange={({ target }) => choose({ ...chosen, against: target.value })}
            />
          </>
        )}
        <button
          type="button"
          className="button primary"
          aria-disabled={isRunning}
          onClick={() => isRunning || start({ sides: against ? [against, tested] : [tested], cases })}
        >
          Run {counted(cases.length, "case")}
        </button>
        {isRunning && (
          <button type="button" className="button" onClick={stop}>
            Stop
          </button>
        )}
        <span className="muted" role="status">
          {progress}
        </span>
      </div>
      <Problem error={error} />
      {!!run?.results.size && <Comparison run={run} />}
    </Section>
  );
}

function EditCase({ agent, saved }: { agent: string; saved?: SavedCase }): ReactNode {
  async function save(fields: Fields, changed: Fields): Promise<unknown> {
    const hasNewResults = !saved || Object.keys(changed).some((field) => /^(tool|result)\d+$/.test(field));
    const results = hasNewResults ? resultsIn(fields, saved?.results) : undefined;
    // The server replaces the checks whole, and another owner may have changed one meanwhile.
    const stored = saved && (await rpc("agents_cases", { agent })).cases.find(({ id }) => id === saved.id);
    const typed = Object.entries(checksIn(fields)).filter(([check]) => !stored || check in changed);
    const checks = { ...stored?.checks, ...Object.fromEntries(typed) };
    const { name, request } = saved ? changed : fields;
    return change("agents_save_case", { agent, id: saved?.id, name, request, results, checks }, "agents_cases");
  }
  return (
    <Action
      label={saved ? "Edit" : "Write a case"}
      action="Save"
      title={saved ? "Edit the test case" : "Write a test case"}
      look={saved ? "small" : ""}
      run={(fields, { changed }) => save(fields, changed)}
    >
      <Text label="Name" name="name" required maxLength={200} defaultValue={saved?.name} />
      <Lines label="Request" name="request" required rows={3} defaultValue={saved?.request} />
      {saved?.job ? (
        saved.replays.length > 0 && (
          <p className="muted">It replays the recorded results of {saved.replays.join(", ")}.</p>
        )
      ) : (
        <ResultFields results={saved?.results} />
      )}
      <CheckFields checks={saved?.checks} tools={saved?.replays ?? []} />
    </Action>
  );
}

function DeleteCase({ agent, id, name }: { agent: string; id: string; name: string }): ReactNode {
  return (
    <Action
      label="Delete"
      title={`Delete ${name}?`}
      run={() => change("agents_delete_case", { agent, id }, "agents_cases")}
    >
      <p>It goes for all of the agent's owners.</p>
    </Action>
  );
}
