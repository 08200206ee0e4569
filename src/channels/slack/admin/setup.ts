import { describeProblem, issueMessage, problemsOf } from "../../../kernel/config/problems.ts";
import type { Config } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { editConfig, saveVariables } from "../../bridge/config-files.ts";
import type { Finding } from "../../bridge/results.ts";
import { requireSlackConfig, type SlackConfig, SlackSection, SlackUserId } from "../config.ts";
import { checkTokens } from "./doctor.ts";

/** The variable in .env that holds each secret. */
export const VARIABLES = {
  botToken: "SLACK_BOT_TOKEN",
  appToken: "SLACK_APP_TOKEN",
  signingSecret: "SLACK_SIGNING_SECRET",
};
export type SecretKey = keyof typeof VARIABLES;

type Choices = { [Key in "membersAreLocal" | "defaultAgent" | "apiUrl"]?: SlackConfig[Key] | undefined };

/** Writes the secrets to .env and the rest to the configuration, but only if Slack accepts the tokens. */
export async function setUp(
  config: Config,
  secrets: Partial<Record<SecretKey, string>>,
  choices: Choices,
): Promise<Finding[]> {
  const given = Object.entries(choices).filter(([, value]) => value !== undefined);
  const malformed = Object.entries(secrets).find(([, value]) => !/^[\w.-]+$/.test(value));
  if (malformed)
    throw new WardroomError(
      "INVALID_INPUT",
      `The value for slack.${malformed[0]} is no Slack token or secret. Copy it again.`,
    );
  if (secrets.botToken?.startsWith("xapp-") || secrets.appToken?.startsWith("xoxb-")) {
    const message = "The bot token begins with xoxb-, and the app-level token with xapp-. One is in the other's place.";
    throw new WardroomError("INVALID_INPUT", message);
  }
  const kept = { ...config.slack, appToken: undefined, signingSecret: undefined };
  const parsed = SlackSection.safeParse({ ...kept, ...secrets, ...Object.fromEntries(given) }, { error: issueMessage });
  if (!parsed.data) {
    const problems = problemsOf(parsed.error?.issues ?? []).map((it) => describeProblem(it, "slack"));
    throw new WardroomError("INVALID_INPUT", problems.join("\n"));
  }
  const findings = await checkTokens(parsed.data);
  const failures = findings.filter(({ state }) => state === "failed").map(({ text }) => text);
  if (failures.length > 0) throw new WardroomError("INVALID_INPUT", [...failures, "Nothing was changed."].join("\n"));

  const keys = Object.keys(VARIABLES) as SecretKey[];
  // The variables come first, because a running server may read the configuration at any moment.
  saveVariables(
    config.file,
    Object.fromEntries(keys.flatMap((key) => (secrets[key] ? [[VARIABLES[key], secrets[key]]] : []))),
  );
  editConfig(config.file, (document) => {
    for (const key of keys) {
      if (secrets[key]) document.setIn(["slack", key], `\${${VARIABLES[key]}}`);
      else document.deleteIn(["slack", key]);
    }
    for (const [key, value] of given) document.setIn(["slack", key], value);
  });
  return findings;
}

export function link(config: Config, user: string, person: string): void {
  requireSlackConfig(config);
  const problem = SlackUserId.safeParse(user).error?.issues[0]?.message;
  if (problem)
    throw new WardroomError("INVALID_INPUT", `The id ${problem}. A profile's menu in Slack has "Copy member ID".`);
  editConfig(config.file, (document) => document.setIn(["slack", "links", user], person));
}

export function unlink(config: Config, user: string): void {
  if (!Object.hasOwn(requireSlackConfig(config).links, user))
    throw new WardroomError("NOT_FOUND", `${user} is not among slack.links.`);
  editConfig(config.file, (document) => document.deleteIn(["slack", "links", user]));
}
