import type { SecretKey } from "../channels/slack/admin/setup.ts";
import type { Config } from "../kernel/config/schema.ts";
import { WardroomError } from "../kernel/errors.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { configAt, requireConfig } from "./configuration.ts";
import { beforeEditing, callAsOperator } from "./operator.ts";
import { askForSecret, confirmed, print, tell } from "./terminal.ts";

interface SetupOptions extends CommonOptions {
  eventsApi?: boolean;
  membersAreLocal?: boolean;
  defaultAgent?: string;
  apiUrl?: string;
}

const EVENTS_API = "have Slack call publicUrl, instead of using Socket Mode";
const SOCKET_MODE = "go back to Socket Mode";
const QUESTIONS: Record<SecretKey, string> = {
  botToken: "Bot token (xoxb-..., not shown): ",
  appToken: "App-level token (xapp-..., not shown): ",
  signingSecret: "Signing secret (not shown): ",
};
const IF_NOT_LOCAL =
  "Agents use no internal data in a channel that someone without a Wardroom account can read. When such a person joins the workspace, the internal answers in every public channel are deleted from Slack for good.";
const LOCAL_QUESTION = `Every full member of a workspace can read its public channels.
  Yes: they may all read internal answers, with or without a Wardroom account. Guests never may.
  No:  ${IF_NOT_LOCAL}
May all full members read internal data?`;

const loadSetup = () => import("../channels/slack/admin/setup.ts");

export const slackCommands: Commands = (program) => {
  const slack = program.command("slack").description("connect a Slack workspace");

  command(slack, "setup", "print the app's manifest, then check and store its two tokens")
    .option("--events-api", EVENTS_API)
    .option("--no-events-api", SOCKET_MODE)
    .option("--members-are-local", "let the workspace's full members read internal data without an account")
    .option("--no-members-are-local", "keep internal data from any channel that someone without an account can read")
    .option("--default-agent <handle>", "the agent that answers when a message names none")
    .option("--api-url <url>", "the address of Slack's Web API, such as GovSlack's")
    .action(setUpSlack);

  command(slack, "manifest", "print the app's manifest")
    .option("--events-api", EVENTS_API)
    .option("--no-events-api", SOCKET_MODE)
    .action(async (options: SetupOptions) => {
      requireConfig(options);
      const config = await configAt(options);
      await printManifest(config, usesEventsApi(options, config));
    });

  command(slack, "link <id> <person>", "let a Slack member stand for a person whose email address differs").action(
    async (user: string, person: string, place: CommonOptions) => {
      const { users } = await callAsOperator<{ users: { name: string }[] }>(place, "users_list");
      if (!users.some(({ name }) => name === person))
        throw new WardroomError("NOT_FOUND", `There is no person named "${person}". Add them with: wardroom user add`);
      await beforeEditing(place, "slack link");
      (await loadSetup()).link(await configAt(place), user, person);
      print(`${user} now stands for ${person}.`);
    },
  );
  command(slack, "unlink <id>", "remove such a link").action(async (user: string, place: CommonOptions) => {
    await beforeEditing(place, "slack unlink");
    (await loadSetup()).unlink(await configAt(place), user);
    print(`${user} is no longer linked.`);
  });
};

function usesEventsApi({ eventsApi }: SetupOptions, { slack }: Config): boolean {
  return eventsApi ?? (slack !== undefined && !slack.appToken);
}

async function printManifest({ publicUrl }: Config, eventsApi: boolean): Promise<void> {
  if (eventsApi && !publicUrl?.startsWith("https:")) {
    const message =
      "Slack calls only a public https address. Set publicUrl to one, or use Socket Mode, which needs none: --no-events-api";
    throw new WardroomError("INVALID_INPUT", message);
  }
  const { manifestOf } = await import("../channels/slack/admin/manifest.ts");
  const requestUrl = eventsApi ? new URL("/slack/events", publicUrl).href : undefined;
  print(JSON.stringify(manifestOf(requestUrl), null, 2));
}

/** The tokens come from the environment or the terminal, because other users of a machine can read a command line. */
async function setUpSlack(options: SetupOptions): Promise<void> {
  requireConfig(options);
  const [config, { setUp, VARIABLES }] = [await configAt(options), await loadSetup()];
  const eventsApi = usesEventsApi(options, config);
  const keys: SecretKey[] = ["botToken", eventsApi ? "signingSecret" : "appToken"];
  const fromEnvironment = (key: SecretKey): string | undefined => process.env[VARIABLES[key]]?.trim() || undefined;
  if (!keys.every(fromEnvironment)) {
    await printManifest(config, eventsApi);
    tell(`
1. At https://api.slack.com/apps, choose Create New App, then From a manifest, and paste the manifest above.
2. Under Install App, install it to the workspace, and copy the Bot User OAuth Token.
3. Under Basic Information, ${eventsApi ? "copy the Signing Secret" : "generate an app-level token with the scope connections:write"}.
`);
  }
  const secrets: Partial<Record<SecretKey, string>> = {};
  for (const key of keys) {
    const value = fromEnvironment(key) ?? (await askForSecret(QUESTIONS[key]));
    if (!value) return tell(`Then run this command again, with ${keys.map((it) => VARIABLES[it]).join(" and ")} set.`);
    secrets[key] = value;
  }
  const membersAreLocal = options.membersAreLocal ?? config.slack?.membersAreLocal ?? (await confirmed(LOCAL_QUESTION));
  const { defaultAgent, apiUrl } = options;
  if (defaultAgent && !Object.hasOwn(config.agents, defaultAgent))
    throw new WardroomError("NOT_FOUND", `There is no agent named "${defaultAgent}" in ${options.config}.`);
  await beforeEditing(options, "slack setup");
  for (const { text } of await setUp(config, secrets, { membersAreLocal, defaultAgent, apiUrl })) tell(text);
  if (!membersAreLocal) tell(`${IF_NOT_LOCAL} To trust all full members, run this again with --members-are-local.`);
  if (eventsApi) tell("With Wardroom running, retry the request URL under Event Subscriptions in the app's settings.");
  const mention = (defaultAgent ?? config.slack?.defaultAgent) ? "@Wardroom hello" : "@Wardroom AGENT: hello";
  tell(`Slack is set up. Give each person the email address that they have in Slack: wardroom user email NAME ADDRESS
Then invite the app to a channel with /invite @Wardroom, and write: ${mention}`);
}
