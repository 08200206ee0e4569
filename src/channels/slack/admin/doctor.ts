import { WebClient } from "@slack/web-api";
import { agentNamed } from "../../../kernel/config/schema.ts";
import { messageOf } from "../../../kernel/errors.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { principalRow } from "../../../kernel/identity/principals.ts";
import { type Finding, failed, ok, warning } from "../../bridge/results.ts";
import { asSlackError, clientOptions, silentLogger } from "../api/client.ts";
import type { SlackConfig } from "../config.ts";
import { membersWithoutAccount } from "../rooms/users.ts";
import { BOT_SCOPES } from "./manifest.ts";

/** Checks the tokens and the settings. It changes nothing in Slack. */
export async function examine(core: Core, settings: SlackConfig): Promise<Finding[]> {
  return [...(await checkTokens(settings)), ...(await checkSettings(core, settings))];
}

export async function checkTokens(settings: SlackConfig): Promise<Finding[]> {
  const clientFor = (token: string): WebClient =>
    new WebClient(token, { ...clientOptions(settings), logger: silentLogger });
  const failure = (key: string) => (error: unknown) => [failed(messageOf(asSlackError(error, key)))];
  const bot = await checkBotToken(clientFor(settings.botToken)).catch(failure("slack.botToken"));
  if (!settings.appToken) return bot;
  const connection = clientFor(settings.appToken).apps.connections.open();
  return [
    ...bot,
    ...(await connection.then(() => [ok("Slack accepts the app token for Socket Mode.")], failure("slack.appToken"))),
  ];
}

async function checkBotToken(web: WebClient): Promise<Finding[]> {
  const { user, team, bot_id, response_metadata } = await web.auth.test();
  if (!bot_id)
    return [failed("slack.botToken is a user's token. Use the Bot User OAuth Token, which begins with xoxb-.")];
  const granted = response_metadata?.scopes;
  const missing = BOT_SCOPES.filter((scope) => !granted?.includes(scope));
  return [
    ok(`Slack accepts the bot token, as ${user} in ${team}.`),
    !granted
      ? warning("The bot token's scopes were not checked, because the response did not list them.")
      : missing.length > 0
        ? failed(
            `The bot token lacks ${missing.join(", ")}. Update the app's manifest from \`wardroom slack manifest\`, and reinstall it.`,
          )
        : ok("The bot token has every scope that Wardroom needs."),
  ];
}

async function checkSettings({ config: { current: config }, store }: Core, settings: SlackConfig): Promise<Finding[]> {
  const findings: Finding[] = [];
  const { defaultAgent, links, membersAreLocal } = settings;
  if (defaultAgent && !agentNamed(config, defaultAgent))
    findings.push(failed(`slack.defaultAgent is ${defaultAgent}, and there is no such agent.`));
  if (!defaultAgent && Object.values(config.agents).filter(({ stored }) => !stored).length !== 1)
    findings.push(warning("slack.defaultAgent is not set, so each mention and direct message must name its agent."));
  for (const [user, handle] of Object.entries(links)) {
    if ((await principalRow(store, handle))?.kind !== "person")
      findings.push(warning(`slack.links.${user} is ${handle}, and there is no such person.`));
  }
  const strangers = membersAreLocal ? 0 : (await membersWithoutAccount({ settings }, store)).length;
  if (strangers > 0) {
    const advice = "Add them with their email addresses, or set slack.membersAreLocal.";
    findings.push(
      warning(
        `Full members of the workspace with no Wardroom account: ${strangers}. So no public channel gets internal data. ${advice}`,
      ),
    );
  }
  return findings;
}
