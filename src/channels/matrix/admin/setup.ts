import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { systemClock } from "../../../kernel/clock.ts";
import { HttpUrl } from "../../../kernel/config/fields.ts";
import type { Environment } from "../../../kernel/config/load.ts";
import { describeProblem, issueMessage, problemsOf } from "../../../kernel/config/problems.ts";
import { type Config, parseListen } from "../../../kernel/config/schema.ts";
import { variablesFor } from "../../../kernel/config/variables.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { editConfig, readYamlDocument, saveVariables, writeSecret } from "../../bridge/config-files.ts";
import { type MatrixConfig, MatrixSection, Mxid, requireMatrixConfig } from "../config.ts";
import { clientPath, Homeserver } from "../homeserver/client.ts";
import { HomeserverError } from "../homeserver/errors.ts";
import { isOwnUser } from "../identity.ts";
import { REGISTRATION_ID, registrationOf } from "./registration.ts";

export interface SetupOptions {
  config: string;
  homeserver?: string;
  serverName?: string;
  allowHttp?: boolean;
  /** Where the homeserver reaches Wardroom. */
  url?: string;
  registration?: string;
}

const VARIABLES = {
  asToken: "MATRIX_AS_TOKEN",
  hsToken: "MATRIX_HS_TOKEN",
  previousAsToken: "MATRIX_PREVIOUS_AS_TOKEN",
  previousHsToken: "MATRIX_PREVIOUS_HS_TOKEN",
};
type TokenKey = keyof typeof VARIABLES;

const newToken = (): string => randomBytes(32).toString("hex");
const reference = (key: TokenKey): string => `\${${VARIABLES[key]}}`;

export function registrationFile({ config, registration }: SetupOptions): string {
  return registration ?? join(dirname(config), "wardroom-registration.yaml");
}

/**
 * Writes the registration, the tokens and the configuration, but only if all are valid. A second run keeps the tokens.
 */
export async function setUp(options: SetupOptions, config: Config, env: Environment): Promise<MatrixConfig> {
  const { homeserver, serverName, allowHttp } = options;
  const given = Object.entries({ homeserver, serverName, allowHttp }).filter(([, value]) => value !== undefined);
  if (!config.matrix && !(homeserver && serverName)) {
    throw new WardroomError("INVALID_INPUT", "The first run needs --homeserver URL and --server-name NAME.");
  }
  if (config.matrix && serverName && serverName !== config.matrix.serverName) {
    throw new WardroomError(
      "CONFLICT",
      `${options.config} is set up for ${config.matrix.serverName}. To start again with another homeserver, remove its matrix section.`,
    );
  }
  const known = variablesFor(options.config, env);
  const tokens = { asToken: known[VARIABLES.asToken] || newToken(), hsToken: known[VARIABLES.hsToken] || newToken() };
  const parsed = MatrixSection.safeParse(
    { ...tokens, ...config.matrix, ...Object.fromEntries(given) },
    { error: issueMessage },
  );
  if (!parsed.data) {
    const problems = problemsOf(parsed.error?.issues ?? []).map((it) => describeProblem(it, "matrix"));
    throw new WardroomError("INVALID_INPUT", problems.join("\n"));
  }

  writeRegistration(options, parsed.data, ownUrl(options, config));
  if (!config.matrix)
    saveVariables(options.config, { [VARIABLES.asToken]: tokens.asToken, [VARIABLES.hsToken]: tokens.hsToken });
  editConfig(options.config, (document) => {
    for (const [key, value] of given) document.setIn(["matrix", key], value);
    if (!config.matrix)
      for (const key of ["asToken", "hsToken"] as const) document.setIn(["matrix", key], reference(key));
  });
  return parsed.data;
}

/** Makes new tokens. The old ones keep working, so the homeserver can be updated later. */
export async function beginRotation(options: SetupOptions, config: Config, env: Environment): Promise<void> {
  const matrix = requireMatrixConfig(config);
  if (matrix.previousAsToken || matrix.previousHsToken) {
    throw new WardroomError("CONFLICT", "A rotation is under way. End it first: wardroom matrix rotate --finish");
  }
  const document = readYamlDocument(options.config);
  const isFromEnvFile = (key: TokenKey): boolean => document.getIn(["matrix", key]) === reference(key);
  if (!isFromEnvFile("asToken") || !isFromEnvFile("hsToken") || Object.values(VARIABLES).some((name) => name in env)) {
    throw new WardroomError(
      "CONFLICT",
      `This command rotates only ${VARIABLES.asToken} and ${VARIABLES.hsToken} in .env, and the tokens come from elsewhere. Rotate them there, with the old ones as matrix.previousAsToken and matrix.previousHsToken.`,
    );
  }
  if (!options.url && !existsSync(registrationFile(options))) {
    throw new WardroomError(
      "NOT_FOUND",
      `There is no ${registrationFile(options)}. Name it with --registration, or give --url to write a new one.`,
    );
  }
  const next = { ...matrix, asToken: newToken(), hsToken: newToken() };
  const url = ownUrl(options, config);

  // After each of these steps, a running server still accepts the old tokens.
  saveVariables(options.config, {
    [VARIABLES.previousAsToken]: matrix.asToken,
    [VARIABLES.previousHsToken]: matrix.hsToken,
  });
  editConfig(options.config, (edited) => {
    for (const key of ["previousAsToken", "previousHsToken"] as const) edited.setIn(["matrix", key], reference(key));
  });
  saveVariables(options.config, { [VARIABLES.asToken]: next.asToken, [VARIABLES.hsToken]: next.hsToken });
  writeRegistration(options, next, url);
}

/** Drops the old tokens, once the homeserver shows that it has the new ones. */
export async function finishRotation(config: Config): Promise<void> {
  const { file } = config;
  const matrix = requireMatrixConfig(config);
  if (!matrix.previousAsToken && !matrix.previousHsToken) {
    throw new WardroomError("CONFLICT", "No rotation is under way. Begin one with: wardroom matrix rotate");
  }
  const homeserver = new Homeserver(() => ({ ...matrix, previousAsToken: undefined }), systemClock);
  try {
    await homeserver.call("GET", clientPath`/v3/account/whoami`);
  } catch (error) {
    if (!(error instanceof HomeserverError && error.status === 401)) throw error;
    throw new WardroomError(
      "CONFLICT",
      "The homeserver does not know the new tokens yet. Give it the new registration and restart it, then run this again.",
    );
  } finally {
    await homeserver.close();
  }
  editConfig(file, (document) => {
    for (const key of ["previousAsToken", "previousHsToken"]) document.deleteIn(["matrix", key]);
  });
  saveVariables(file, { [VARIABLES.previousAsToken]: undefined, [VARIABLES.previousHsToken]: undefined });
}

/**
 * Returns Wardroom's address for the registration: from `--url`, or the existing registration, or the configuration.
 */
function ownUrl(options: SetupOptions, { publicUrl, listen }: Config): string {
  const file = registrationFile(options);
  const earlier = readYamlDocument(file);
  if (existsSync(file) && earlier.get("id") !== REGISTRATION_ID) {
    throw new WardroomError("CONFLICT", `${file} is not Wardroom's registration. Name another with --registration.`);
  }
  const { host, port } = parseListen(listen);
  const local = /^(0\.0\.0\.0|::)$/.test(host) ? `127.0.0.1:${port}` : listen;
  const url = options.url ?? earlier.get("url") ?? publicUrl ?? `http://${local}`;
  const parsed = HttpUrl.safeParse(url);
  if (!parsed.success) throw new WardroomError("INVALID_INPUT", "--url must be an http or https address.");
  return parsed.data.replace(/\/+$/, "");
}

function writeRegistration(options: SetupOptions, matrix: MatrixConfig, url: string): void {
  writeSecret(registrationFile(options), stringify(registrationOf({ ...matrix, url })));
}

export function link(config: Config, mxid: string, person: string): void {
  const matrix = requireMatrixConfig(config);
  if (!Mxid.safeParse(mxid).success || isOwnUser(matrix, mxid)) {
    throw new WardroomError("INVALID_INPUT", `Give a person's full Matrix id, such as @ada:${matrix.serverName}`);
  }
  editConfig(config.file, (document) => document.setIn(["matrix", "links", mxid], person));
}

export function unlink(config: Config, mxid: string): void {
  if (!Object.hasOwn(requireMatrixConfig(config).links, mxid)) {
    throw new WardroomError("NOT_FOUND", `${mxid} is not under matrix.links.`);
  }
  editConfig(config.file, (document) => document.deleteIn(["matrix", "links", mxid]));
}
