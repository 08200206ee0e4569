import { type ComponentType, lazy, type ReactNode, Suspense } from "react";
import { Boundary } from "../controls/Boundary.tsx";
import { Problem } from "../controls/Problem.tsx";

const NOT_LOADED = new Error("This could not be shown. Wardroom may have been updated, or be out of reach.");

/** Returns a component for a dialog's content, whose code is fetched when the dialog is first opened. */
export function onDemand<Props extends object>(load: () => Promise<ComponentType<Props>>): ComponentType<Props> {
  const Content = lazy(async () => ({ default: await load() }));
  return (props: Props): ReactNode => (
    <Boundary fallback={<Problem error={NOT_LOADED} retry={() => location.reload()} />}>
      <Suspense fallback={<p className="muted">Loading…</p>}>
        <Content {...props} />
      </Suspense>
    </Boundary>
  );
}
