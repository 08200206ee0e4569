import { type ReactNode, useId } from "react";
import { Action } from "../controls/Action.tsx";
import { Problem } from "../controls/Problem.tsx";
import { formatTime } from "../controls/Time.tsx";

/** Kept on one line. */
export const dayOf = (at: string): string => formatTime(at, "date").replaceAll(" ", "\u00a0");

/** No stream announces a change to these lists, so each is read again whenever it is looked at. */
export const FRESH = { staleTime: 0, refetchOnWindowFocus: true } as const;

interface Props {
  title: string;
  about: string;
  action?: ReactNode;
  read: { error: Error | null; refetch(): unknown };
  /** Undefined until they are read. */
  rows: ReactNode[] | undefined;
  /** Shown in place of no rows. */
  children?: ReactNode;
}

/** One kind of thing that opens the account. */
export function Holdings({ title, about, action, read, rows, children }: Props): ReactNode {
  const id = useId();
  return (
    <section className="holdings" aria-labelledby={id}>
      <header>
        <div className="grow">
          <h2 id={id}>{title}</h2>
          <p className="muted">{about}</p>
        </div>
        {action}
      </header>
      <Problem error={read.error} retry={read.refetch} />
      {rows && (rows.length > 0 ? <ul>{rows}</ul> : <div className="none">{children}</div>)}
    </section>
  );
}

export function Holding(props: {
  icon: ReactNode;
  name: ReactNode;
  detail: ReactNode;
  children?: ReactNode;
}): ReactNode {
  return (
    <li>
      {props.icon}
      <div className="grow">
        <strong>{props.name}</strong>
        <p className="muted">{props.detail}</p>
      </div>
      <div className="row">{props.children}</div>
    </li>
  );
}

export function End(props: { verb: string; what: string; run(): Promise<unknown>; children: ReactNode }): ReactNode {
  const { verb, what, run, children } = props;
  const trigger = (
    <button type="button" className="button small" aria-label={`${verb} ${what}`}>
      {verb}
    </button>
  );
  return (
    <Action title={`${verb} ${what}?`} label={verb} run={run} trigger={trigger}>
      <p>{children}</p>
    </Action>
  );
}
