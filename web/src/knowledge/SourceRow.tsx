import { FileText } from "lucide-react";
import type { ReactNode } from "react";
import { counted, Row, Tag } from "../admin/parts/Layout.tsx";
import { Action } from "../controls/Action.tsx";
import { Seen } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { SOURCE_READS, TermFields, termsIn } from "./terms.tsx";

export function SourceRow(held: Result<"knowledge_list">["sources"][number]): ReactNode {
  const { source, classification, readers, trusted, passages, updatedAt, folder } = held;
  const { admin } = useDirectory().me;
  return (
    <Row
      icon={<FileText />}
      title={source}
      tags={
        <>
          <Tag tone={classification === "restricted" ? "warn" : ""}>{classification}</Tag>
          {trusted && <Tag tone="info">trusted</Tag>}
        </>
      }
      detail={
        <>
          For {readers?.join(", ")} · {counted(passages, "passage")} · <Time at={updatedAt} withDate />
        </>
      }
    >
      {folder && <span className="muted">Set in wardroom.yaml</span>}
      {!folder && admin && (
        <Action
          label="Reclassify"
          title={`Reclassify ${source}`}
          run={(terms) =>
            change("knowledge_classify", { source, ...termsIn(terms), ifUpdatedAt: terms.updatedAt }, ...SOURCE_READS)
          }
        >
          <Seen name="updatedAt" value={updatedAt} />
          <TermFields terms={held} />
        </Action>
      )}
      {!folder && (
        <Action
          label="Remove"
          title={`Remove ${source}`}
          run={() => change(admin ? "knowledge_remove" : "knowledge_withdraw", { source }, ...SOURCE_READS)}
        >
          <p>No search finds it any more, and links to its passages stop working.</p>
        </Action>
      )}
    </Row>
  );
}
