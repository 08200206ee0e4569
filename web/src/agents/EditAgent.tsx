import type { ReactNode } from "react";
import { Loaded } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { Body } from "./Body.tsx";
import { Builder } from "./Builder.tsx";
import { NotABuilder } from "./NewAgent.tsx";
import type { AgentTabProps } from "./tab.ts";

export function EditAgent({ agent: { name } }: AgentTabProps): ReactNode {
  const [stored, options] = [useFresh("agents_get", { name }), useFresh("agents_options", {})];
  if (stored.data && options.data?.mayBuild)
    return <Builder draftKey={name} stored={stored.data} start={stored.data.definition} options={options.data} />;
  return (
    <Body>
      {stored.data ? (
        <Loaded from={options}>{() => <NotABuilder />}</Loaded>
      ) : (
        <Loaded from={stored}>{() => null}</Loaded>
      )}
    </Body>
  );
}
