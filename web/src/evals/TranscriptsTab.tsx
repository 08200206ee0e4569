import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { periodInWords } from "../../../src/kernel/wording.ts";
import { Blank, Loaded, More, Row, Rows, Section } from "../admin/parts/Layout.tsx";
import { usePages } from "../admin/parts/reads.ts";
import { agentLink } from "../agents/address.ts";
import { type AgentTabProps, mayManage } from "../agents/tab.ts";
import { Time } from "../controls/Time.tsx";
import { roomLabel } from "../rooms/naming.ts";
import { useDirectory } from "../server/directory.ts";
import { transcriptLink } from "./address.ts";

export function TranscriptsTab({ agent }: AgentTabProps): ReactNode {
  const { name, keepTranscripts, version } = agent;
  const isManager = mayManage(useDirectory().me, agent);
  const pages = usePages("jobs_transcripts", { agent: name }, ({ next }) => next !== undefined && { before: next });
  const whose = `yours${isManager ? ", those of the rooms that you are in," : ""} and those that people have shared with you`;
  const empty = keepTranscripts ? (
    <Blank icon={<ScrollText />} title="None yet">
      Ask {name} something, and its transcript appears here.
    </Blank>
  ) : (
    <Blank icon={<ScrollText />} title={`${name} keeps no transcripts`}>
      {!version && "The operator can set keepTranscripts for it in the configuration."}
      {version &&
        (isManager ? (
          <a href={agentLink(name, "edit")}>Choose how long to keep them.</a>
        ) : (
          "Its owners can turn them on."
        ))}
    </Blank>
  );
  return (
    <Section
      title="Transcripts"
      hint={keepTranscripts && `They are kept for ${periodInWords(keepTranscripts)}. You see ${whose}.`}
    >
      <Loaded from={pages}>
        {(all) => (
          <Rows empty={empty}>
            {all
              .flatMap(({ transcripts }) => transcripts)
              .map(({ id, request, asker, room, at }) => (
                <Row
                  key={id}
                  to={transcriptLink(id)}
                  title={request || "A request with no text to show"}
                  detail={
                    <>
                      {asker} in {roomLabel(room)}, <Time at={at} withDate />
                    </>
                  }
                />
              ))}
          </Rows>
        )}
      </Loaded>
      <More of={pages} />
    </Section>
  );
}
