import { expect } from "vitest";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { startAgents } from "../matrix/stage.ts";
import { startWorkspace, TOKENS } from "./workspace.ts";

/**
 * A server with Matrix's test agents, connected to a workspace in which `ada` and `ben` have accounts. No job shows a
 * status unless `statusSeconds` is given. `change` may alter the agents' settings before the server starts.
 */
export async function startWorld(slackSettings = {}, { eventsApi = false, change, ...options } = {}) {
  const [slack, agents] = [await startWorkspace(), await startAgents()];
  await change?.(agents.settings);
  const { botToken, appToken, signingSecret } = TOKENS;
  const connection = { apiUrl: slack.apiUrl, botToken, ...(eventsApi ? { signingSecret } : { appToken }) };
  const settingsWith = (more) => ({
    ...agents.settings,
    slack: { ...connection, defaultAgent: "scribe", statusSeconds: 1e6, ...slackSettings, ...more },
  });
  const server = await startWardroom(settingsWith(), options);
  if (eventsApi) slack.requestUrl = `${server.url}/slack/events`;
  const ada = await server.person("ada", { email: "ada@example.org" });
  const ben = await server.person("ben", { email: "ben@example.org" });
  const waiting =
    "select id from slack_events where payload is not null union select key from outbox where pending = 1";
  return {
    ...{ ...agents, slack, server, ada, ben, settingsWith },
    jobs: () => server.sql("select id, agent, asker, state from jobs order by seq"),
    /** Resolves once every stored event is handled, and every queued delivery is sent. */
    idle: (timeout) => eventually(async () => expect(await server.sql(waiting)).toEqual([]), timeout),
    /** Moves the clock on until `check` passes, for what waits on a timer. */
    later: (stepMs, check) =>
      eventually(() => {
        server.clock.advance(stepMs);
        return check();
      }),
  };
}
