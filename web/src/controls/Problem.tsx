import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";

export function Problem({ error, retry }: { error: Error | null | undefined; retry?: () => unknown }): ReactNode {
  if (!error) return null;
  return (
    <div className="callout bad" role="alert">
      <CircleAlert />
      <span className="grow">{error.message}</span>
      {retry && (
        <button type="button" className="link" onClick={() => retry()}>
          Try again
        </button>
      )}
    </div>
  );
}
