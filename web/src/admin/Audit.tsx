import { ScrollText, ShieldAlert, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { Choice, Text } from "../controls/Inputs.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import type { Params } from "../shell/route.ts";
import { go } from "../shell/route.ts";
import { Attributed } from "./Attributed.tsx";
import { adminLink, useAddress } from "./parts/address.ts";
import { Blank, counted, Loaded, More, Section } from "./parts/Layout.tsx";
import { filterOf, LogFilters } from "./parts/LogFilters.tsx";
import { usePages } from "./parts/reads.ts";
import { Records } from "./Records.tsx";

const outcomes = [
  "ok",
  "denied",
  "suspended",
  "approved",
  "error",
  "unknown",
  "started",
  "failed",
  "ambiguous",
  "cancelled",
];

export function Audit(): ReactNode {
  const { id, ...params } = useAddress().params;
  return id ? <Attributed id={id} /> : <Log params={params} />;
}

function Log({ params }: { params: Params }): ReactNode {
  const filter = filterOf("audit_list", params);
  const routine = !!params.routine || !!params.capability || !!params.before || params.outcome === "started";
  const pages = usePages("audit_list", { ...filter, routine }, ({ next }) => next);
  const owner = params.approval ?? params.job;
  const verify = useWrite("audit_verify");
  const actions = (
    <>
      <Action
        label="Trace a message"
        title="Trace a message"
        action="Trace"
        look=""
        run={async ({ id }) => go(adminLink("audit", { id }))}
      >
        <Text
          label="Message number or job id"
          name="id"
          required
          hint="Shows who asked, what ran and who approved it."
        />
      </Action>
      <button type="button" className="button" aria-disabled={verify.isPending} onClick={() => verify.mutate({})}>
        <ShieldCheck /> {verify.isPending ? "Verifying…" : "Verify"}
      </button>
    </>
  );
  const none = (
    <Blank
      icon={<ScrollText />}
      title={pages.hasNextPage ? "Nothing in the part searched so far" : "No record matches"}
    >
      Names must be exact. <a href={adminLink("audit")}>Clear the filters</a>
    </Blank>
  );
  return (
    <Section title="Audit" hint="Every call through the gate, without its content." actions={actions}>
      <Problem error={verify.error} />
      {verify.data && <Verified {...verify.data} />}
      <LogFilters list="audit_list" refetch={pages.refetch}>
        <Text label="Who" name="who" defaultValue={params.who} placeholder="Anyone" />
        <Text label="Capability" name="capability" defaultValue={params.capability} placeholder="Any" />
        <Choice label="Outcome" name="outcome" defaultValue={params.outcome} options={[["", "Any"], ...outcomes]} />
        <Text label="Done to" name="subject" defaultValue={params.subject} placeholder="Anyone or anything" />
      </LogFilters>
      {(params.before || owner) && (
        <p className="muted">
          Only records {owner ? `of ${owner}` : `before number ${params.before}`}.{" "}
          <a href={adminLink("audit", { ...params, before: "", job: "", approval: "" })}>Show all</a>
        </p>
      )}
      {!routine && (
        <p className="muted">
          Routine reads, typing, read marks and <code>started</code> records are left out here, and are in the export.{" "}
          <a href={adminLink("audit", { ...params, routine: "yes" })}>Show them</a>
        </p>
      )}
      <Loaded from={pages}>{(all) => <Records records={all.flatMap(({ records }) => records)} empty={none} />}</Loaded>
      <More of={pages}>Search further back</More>
    </Section>
  );
}

function Verified({ whole, records, pruned, problems }: Result<"audit_verify">): ReactNode {
  return (
    <div className={`callout verdict ${whole ? "good" : "bad"}`} role="status">
      {whole ? <ShieldCheck /> : <ShieldAlert />}
      <div>
        <h3>The audit log is {whole ? "whole" : "not whole"}</h3>
        {whole && (
          <p>
            {counted(records, "record")} agree with the signed checkpoints
            {pruned > 0 && `, after ${pruned.toLocaleString()} that were pruned`}.
          </p>
        )}
        {problems.map((problem) => (
          <p key={problem}>{problem}</p>
        ))}
      </div>
    </div>
  );
}
