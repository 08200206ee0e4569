import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { periodInWords } from "../../../src/kernel/wording.ts";
import { isDraft } from "../agents/address.ts";
import type { Room } from "../server/calls.ts";
import { useAgent, useDirectory } from "../server/directory.ts";
import { transcriptLink } from "./address.ts";

export function TranscriptLink({ job, agent }: { job: string; agent: string }): ReactNode {
  // A draft is not among the listed agents, so it is not known here whether it keeps them.
  if (!useAgent(agent)?.keepTranscripts && !isDraft(agent)) return null;
  return (
    <a className="link quiet" href={transcriptLink(job)}>
      <ScrollText /> Transcript
    </a>
  );
}

/** Tells a room which of its agents keep transcripts. */
export function TranscriptNotice({ room }: { room: Room }): ReactNode {
  const keeping = useDirectory().agents.flatMap(({ name, keepTranscripts }) =>
    keepTranscripts && room.members.includes(name)
      ? `${name} keeps transcripts for ${periodInWords(keepTranscripts)}.`
      : [],
  );
  if (keeping.length === 0) return null;
  const readers = room.agent
    ? "Only you can open them, unless you share one."
    : "Whoever asked, and the agent's owners in this room, can open them.";
  return (
    <p className="banner calm">
      <ScrollText /> {keeping.join(" ")} {readers}
    </p>
  );
}
