// biome-ignore-all format: a tab is one line
import type { ComponentType } from "react";
import { FeedbackTab } from "../evals/FeedbackTab.tsx";
import { TestsTab } from "../evals/TestsTab.tsx";
import { TranscriptsTab } from "../evals/TranscriptsTab.tsx";
import { About } from "./About.tsx";
import { EditAgent } from "./EditAgent.tsx";
import type { AgentTabProps } from "./tab.ts";
import { Versions } from "./Versions.tsx";

export interface AgentTab {
  /** The tab is at `#/agents/NAME/PATH`, and at every address below. */
  path: string;
  title: string;
  /** `managers` are the agent's owners and admins. It only hides what the server would refuse. */
  shownTo: "everyone" | "managers";
  /** It is not for an agent of the configuration file. */
  storedOnly?: boolean;
  /** It is only for an agent that Wardroom runs on a model. */
  modelOnly?: boolean;
  /** It draws its own scrolling part. Any other is put inside a `Body`. */
  fillsPage?: boolean;
  View: ComponentType<AgentTabProps>;
}

/** The tabs of an agent's page, in order. */
export const agentTabs: AgentTab[] = [
  { path: "", title: "About", shownTo: "everyone", View: About },
  { path: "edit", title: "Edit", shownTo: "managers", storedOnly: true, fillsPage: true, View: EditAgent },
  { path: "versions", title: "Versions", shownTo: "managers", storedOnly: true, View: Versions },
  { path: "transcripts", title: "Transcripts", shownTo: "everyone", modelOnly: true, View: TranscriptsTab },
  { path: "feedback", title: "Feedback", shownTo: "managers", View: FeedbackTab },
  { path: "tests", title: "Tests", shownTo: "managers", modelOnly: true, View: TestsTab },
];
