import { Bot } from "lucide-react";
import type { ReactNode } from "react";
import { Blank } from "../admin/parts/Layout.tsx";
import { Tabs } from "../controls/Tabs.tsx";
import { useAgent, useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { About } from "./About.tsx";
import { agentLink, DIRECTORY } from "./address.ts";
import { Body } from "./Body.tsx";
import { TalkButton } from "./TalkButton.tsx";
import { mayManage } from "./tab.ts";
import { agentTabs } from "./tabs.ts";

/** `isListed` says that the list of agents is up to date, so that one which is not in it does not exist. */
export function AgentPage(props: { name: string; rest: string[]; isListed: boolean }): ReactNode {
  const { name, isListed } = props;
  const [path = "", ...rest] = props.rest;
  const [{ me }, agent] = [useDirectory(), useAgent(name)];
  if (!agent) {
    return (
      <main className="pane">
        <PageHeader icon={<Bot />} title={name} />
        <Body>
          {isListed && (
            <Blank icon={<Bot />} title="There is no such agent">
              It may have been deleted. <a href={DIRECTORY}>See the directory.</a>
            </Blank>
          )}
        </Body>
      </main>
    );
  }
  const tabs = agentTabs.filter(
    ({ shownTo, storedOnly, modelOnly }) =>
      (shownTo === "everyone" || mayManage(me, agent)) &&
      (!storedOnly || agent.version) &&
      (!modelOnly || agent.kind === "model" || agent.version),
  );
  const current = tabs.find((tab) => tab.path === path);
  const View = current?.View ?? About;
  const view = <View agent={agent} rest={rest} />;
  return (
    <main className="pane">
      <PageHeader icon={<Bot />} title={name}>
        <span className="grow" />
        <TalkButton agent={agent} />
      </PageHeader>
      {tabs.length > 1 && (
        <Tabs
          label={`The agent ${name}`}
          tabs={tabs.map((tab) => [agentLink(name, tab.path), tab.title])}
          current={agentLink(name, current?.path ?? "")}
        />
      )}
      {current?.fillsPage ? view : <Body key={path}>{view}</Body>}
    </main>
  );
}
