import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { rpc } from "../server/rpc.ts";

/** Saves one agent, or all that the person may see, in the form of the configuration file. */
export function ExportButton({ name }: { name?: string }): ReactNode {
  const save = useAction(async () => {
    const { yaml } = await rpc("agents_export", { name });
    const href = URL.createObjectURL(new Blob([yaml], { type: "application/yaml" }));
    Object.assign(document.createElement("a"), { href, download: `${name ?? "agents"}.yaml` }).click();
    URL.revokeObjectURL(href);
  });
  return (
    <>
      <button type="button" className="button small" onClick={() => save.mutate()}>
        <Download /> Export YAML
      </button>
      <Problem error={save.error} />
    </>
  );
}
