import { a2aFeature } from "./channels/a2a/feature.ts";
import { emailFeature } from "./channels/email/feature.ts";
import { matrixFeature } from "./channels/matrix/feature.ts";
import { notificationsFeature } from "./channels/notifications/feature.ts";
import { slackFeature } from "./channels/slack/feature.ts";
import { triggersFeature } from "./channels/triggers/feature.ts";
import { codingAgentsFeature } from "./executors/coding/feature.ts";
import { functionAgentsFeature } from "./executors/function/feature.ts";
import { modelAgentsFeature } from "./executors/model/feature.ts";
import { remoteAgentsFeature } from "./executors/remote/feature.ts";
import { standingAgentsFeature } from "./executors/standing/feature.ts";
import type { Feature } from "./feature.ts";
import { accountsFeature } from "./features/accounts/feature.ts";
import { adminFeature } from "./features/admin/feature.ts";
import { boardFeature } from "./features/board/feature.ts";
import { builderFeature } from "./features/builder/feature.ts";
import { checklistFeature } from "./features/checklist/feature.ts";
import { delegationFeature } from "./features/delegation/feature.ts";
import { evalsFeature } from "./features/evals/feature.ts";
import { feedbackFeature } from "./features/feedback/feature.ts";
import { grantsFeature } from "./features/grants/feature.ts";
import { knowledgeFeature } from "./features/knowledge/feature.ts";
import { memoryFeature } from "./features/memory/feature.ts";
import { modelsFeature } from "./features/models/feature.ts";
import { skillsFeature } from "./features/skills/feature.ts";
import { surfaceFeature } from "./features/surface/feature.ts";
import { forecastApprovals } from "./features/tools/approval-forecast.ts";
import { toolsFeature } from "./features/tools/feature.ts";
import { unusedRulesByPins } from "./features/tools/unused-rules.ts";
import { transcriptsFeature } from "./features/transcripts/feature.ts";
import { workspaceFeature } from "./features/workspace/feature.ts";
import { httpFeature } from "./http/feature.ts";
import { configFormatOf } from "./kernel/config/format.ts";
import { LiveConfig } from "./kernel/config/live.ts";
import { type Environment, loadConfig } from "./kernel/config/load.ts";
import type { Config } from "./kernel/config/schema.ts";
import { type Opened, type OpenOptions, openWithFeatures } from "./lifecycle.ts";
import { backupFeature } from "./ops/backup/feature.ts";
import { doctorFeature } from "./ops/doctor/feature.ts";
import { environmentsFeature } from "./ops/environments/feature.ts";
import { starterFeature } from "./ops/starter/feature.ts";
import { telemetryFeature } from "./ops/telemetry/feature.ts";

/** Everything that Wardroom has beyond its kernel. They open and start in this order, and close in the reverse. */
export const features = [
  telemetryFeature,
  backupFeature,
  environmentsFeature,
  doctorFeature,
  starterFeature,
  httpFeature,
  modelsFeature,
  toolsFeature,
  emailFeature,
  accountsFeature,
  adminFeature,
  knowledgeFeature,
  boardFeature,
  grantsFeature,
  surfaceFeature,
  skillsFeature,
  workspaceFeature,
  memoryFeature,
  builderFeature,
  delegationFeature,
  checklistFeature,
  modelAgentsFeature,
  transcriptsFeature,
  feedbackFeature,
  evalsFeature,
  remoteAgentsFeature,
  codingAgentsFeature,
  functionAgentsFeature,
  standingAgentsFeature,
  // Slack comes before Matrix, which takes any other external id for one of its own.
  slackFeature,
  matrixFeature,
  a2aFeature,
  triggersFeature,
  notificationsFeature,
];

export const configFormat = configFormatOf(features);

export const migrations = features.map((feature) => feature.migrations ?? {});

export function checkConfig(file: string, env: Environment = process.env): Promise<Config> {
  return loadConfig(file, env, configFormat);
}

export function configWarnings(config: Config): string[] {
  return [...configFormat.warningsOf(config), ...unusedRulesByPins(new LiveConfig(config, configFormat, {}))];
}

export function approvalForecast(config: Config): string[] {
  return forecastApprovals(new LiveConfig(config, configFormat, {}));
}

export function openWardroom(options: OpenOptions = {}): Promise<Opened> {
  return openWithFeatures({ features: features as Feature[], configFormat, migrations }, options);
}
