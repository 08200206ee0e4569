import type { UseInfiniteQueryResult } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { type ReactNode, useId } from "react";
import { Problem } from "../../controls/Problem.tsx";

export function Section(props: {
  title: ReactNode;
  hint?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}): ReactNode {
  const id = useId();
  return (
    <section className="stack" aria-labelledby={id}>
      <div className="heading">
        <div>
          <h2 id={id}>{props.title}</h2>
          {props.hint && <p className="muted">{props.hint}</p>}
        </div>
        {props.actions && <div className="row">{props.actions}</div>}
      </div>
      {props.children}
    </section>
  );
}

interface Reading<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch(): unknown;
}

export function Loaded<Data>({ from, children }: { from: Reading<Data>; children(data: Data): ReactNode }): ReactNode {
  const { data, error, refetch } = from;
  return (
    <>
      <Problem error={error} retry={refetch} />
      {data !== undefined ? children(data) : !error && <div className="loading" role="status" aria-label="Loading" />}
    </>
  );
}

export function Rows({ children, empty }: { children: ReactNode[]; empty: ReactNode }): ReactNode {
  return children.length > 0 ? <ul className="rows">{children}</ul> : empty;
}

interface RowProps {
  icon?: ReactNode;
  title: ReactNode;
  /** Makes the whole row a link. */
  to?: string;
  tags?: ReactNode;
  detail?: ReactNode;
  /** At the row's end. */
  children?: ReactNode;
}

export function Row({ icon, title, to, tags, detail, children }: RowProps): ReactNode {
  return (
    <li>
      {icon}
      <div className="about">
        <div className="row">
          {to ? (
            <a className="whole" href={to}>
              {title}
            </a>
          ) : (
            <span>{title}</span>
          )}
          {tags}
        </div>
        {detail && <div className="muted">{detail}</div>}
      </div>
      {children && <div className="row end">{children}</div>}
      {to && <ChevronRight className="onwards" />}
    </li>
  );
}

export function Tag({ tone = "", children }: { tone?: string; children: ReactNode }): ReactNode {
  return <span className={`pill ${tone}`}>{children}</span>;
}

/** Says what would be here, and how to get it. */
export function Blank(props: { icon?: ReactNode; title: string; example?: string; children?: ReactNode }): ReactNode {
  return (
    <div className="blank">
      {props.icon}
      <h3>{props.title}</h3>
      {props.children && <p>{props.children}</p>}
      {props.example && <pre>{props.example}</pre>}
    </div>
  );
}

export function More({ of, children = "Show more" }: { of: UseInfiniteQueryResult; children?: string }): ReactNode {
  if (!of.hasNextPage) return null;
  return (
    <button
      type="button"
      className="button"
      aria-disabled={of.isFetching}
      onClick={() => of.isFetching || of.fetchNextPage()}
    >
      {children}
    </button>
  );
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}
