import type { ReactNode } from "react";

/** On a narrow screen, a table with more columns than this scrolls sideways. */
const MOST_STACKED = 4;

/** The first cell of a row names it, and the rest are amounts. */
export function Table({ label, columns, rows }: { label: string; columns: string[]; rows: ReactNode[][] }): ReactNode {
  return (
    <div
      className={columns.length <= MOST_STACKED ? "report-table stacked" : "report-table"}
      style={{ "--amounts": columns.length - 1 } as object}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls when the table is wide
      tabIndex={0}
    >
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, index) => (
              <th key={index} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, ...amounts], row) => (
            <tr key={row}>
              <th scope="row">{name}</th>
              {amounts.map((amount, index) => (
                <td key={index}>{amount}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
