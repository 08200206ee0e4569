import { Download } from "lucide-react";
import type { FormEvent, ReactNode } from "react";
import { fieldsOf } from "../../controls/fields.ts";
import { Text } from "../../controls/Inputs.tsx";
import { useAction } from "../../controls/once.ts";
import { Problem } from "../../controls/Problem.tsx";
import { go, type Params } from "../../shell/route.ts";
import { download, type ExportedList } from "../download.ts";
import { adminLink, useAddress } from "./address.ts";

const names = {
  audit_list: ["who", "capability", "outcome", "subject", "job", "approval"],
  audit_decisions: ["who", "capability", "verdict", "decider"],
};

/** Returns a list's input for these parameters. A day is the reader's own, from its first moment to its last. */
export function filterOf(list: ExportedList, params: Params): Record<string, string | number> {
  const { from, to, before } = params;
  const midnight = (day: string, later: number): string => {
    const date = new Date(`${day}T00:00`);
    date.setDate(date.getDate() + later);
    return date.toJSON() ?? day;
  };
  const times = { since: from && midnight(from, 0), until: to && midnight(to, 1), before: Number(before) };
  const given = [...names[list].map((name) => [name, params[name]]), ...Object.entries(times)];
  return Object.fromEntries(given.filter(([, value]) => value));
}

interface Props {
  list: ExportedList;
  refetch(): unknown;
  /** The fields before the dates. */
  children: ReactNode;
}

/** Export applies the form as Filter does, so the file holds what was typed, and the page shows the same. */
export function LogFilters({ list, refetch, children }: Props): ReactNode {
  const { path, params } = useAddress();
  const save = useAction((typed: Params) => download(list, filterOf(list, typed)));

  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    const isExport = (event.nativeEvent as SubmitEvent).submitter?.dataset.export !== undefined;
    // A link can narrow the list in ways that have no field. An export keeps those.
    const { job, approval, before, routine } = params;
    const typed = { ...(isExport && { job, approval, before, routine }), ...fieldsOf(event.currentTarget) };
    if (isExport) save.mutate(typed);
    const link = adminLink(path.join("/"), typed);
    if (link === location.hash) void refetch();
    else go(link);
  }

  return (
    <>
      <form key={JSON.stringify(params)} className="filters many form" onSubmit={submit}>
        {children}
        <Text label="From" name="from" type="date" defaultValue={params.from} />
        <Text label="To" name="to" type="date" defaultValue={params.to} />
        <button type="submit" className="button">
          Filter
        </button>
        <button type="submit" className="button" data-export aria-disabled={save.isPending}>
          <Download /> {save.isPending ? "Exporting…" : "Export"}
        </button>
      </form>
      <Problem error={save.error} />
    </>
  );
}
