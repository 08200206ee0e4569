import type { ReactNode } from "react";

/** The scrolling part of a page, under its header and tabs. */
export function Body({ children }: { children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else to focus
    <div className="admin-page agents-page" tabIndex={0}>
      <div className="stack">{children}</div>
    </div>
  );
}
