import { randomUUID } from "node:crypto";
import { envFileBeside } from "../../../kernel/config/variables.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { mayAsk } from "../../../kernel/gate/policy.ts";
import { findExternalPrincipal } from "../../../kernel/identity/principals.ts";
import { readableByOthers } from "../../bridge/config-files.ts";
import { type Finding, failed, ok, warning } from "../../bridge/results.ts";
import type { MatrixConfig } from "../config.ts";
import { clientPath, type Homeserver, type Request } from "../homeserver/client.ts";
import { HomeserverError } from "../homeserver/errors.ts";
import { AGENT_PREFIX, agentMxid, botMxid } from "../identity.ts";
import { REGISTRATION_ID } from "./registration.ts";

const REINSTALL = "Give it the registration that `wardroom matrix setup` writes, and restart it.";

/** Checks the connection to the homeserver in both directions. It changes nothing there. */
export async function examine(core: Core, matrix: MatrixConfig, homeserver: Homeserver): Promise<Finding[]> {
  const first = await checkCallToHomeserver(matrix, homeserver);
  if (first.state === "failed") return [first];
  const agents = Object.entries(core.config.current.agents).flatMap(([handle, { stored }]) =>
    stored?.isDraft ? [] : handle,
  );
  return [
    first,
    await checkCallBack(homeserver),
    await checkAgentUsers(matrix, homeserver, agents),
    ...(await checkExclusiveNamespace(matrix, homeserver)),
    ...checkSettings(core, matrix),
  ];
}

/** Returns the homeserver's response, or its error instead of throwing it. */
function attempt<T>(
  homeserver: Homeserver,
  method: "GET" | "POST",
  path: string,
  request?: Request,
): Promise<T | HomeserverError> {
  return homeserver.call<T>(method, path, request).catch((error) => {
    if (error instanceof HomeserverError) return error;
    throw error;
  });
}

async function checkCallToHomeserver(matrix: MatrixConfig, homeserver: Homeserver): Promise<Finding> {
  const answer = await attempt<{ user_id?: unknown } | null>(homeserver, "GET", clientPath`/v3/account/whoami`);
  if (answer instanceof HomeserverError) {
    if (answer.status === 0) return failed(answer.message);
    if (answer.status === 401) {
      return failed(
        "The homeserver does not know matrix.asToken. List the registration under app_service_config_files in homeserver.yaml, and restart it.",
      );
    }
    return failed(`${answer.message} Check that matrix.homeserver is the address of its client API, without a path.`);
  }
  if (answer?.user_id === botMxid(matrix)) return ok(`The homeserver accepts Wardroom as ${botMxid(matrix)}.`);
  return failed(
    `The homeserver takes matrix.asToken for ${JSON.stringify(answer?.user_id)?.slice(0, 300)}, not ${botMxid(matrix)}. Check matrix.serverName against its server_name, and the registration's sender_localpart.`,
  );
}

async function checkCallBack(homeserver: Homeserver): Promise<Finding> {
  const path = clientPath`/v1/appservice/${REGISTRATION_ID}/ping`;
  const answer = await attempt<{ duration_ms: number }>(homeserver, "POST", path, {
    body: { transaction_id: randomUUID() },
  });
  if (!(answer instanceof HomeserverError))
    return ok(`The homeserver called Wardroom back, and was accepted, in ${Number(answer.duration_ms)} ms.`);
  switch (answer.errcode) {
    case "M_CONNECTION_FAILED":
    case "M_CONNECTION_TIMEOUT":
      return failed(
        "The homeserver cannot reach Wardroom. Check that `wardroom serve` is running, and that the registration's url leads to it from the homeserver's machine or container.",
      );
    case "M_BAD_STATUS":
      return failed(
        /^HTTP 40[13]\b/.test(String(answer.cause))
          ? "Wardroom refused the homeserver's call. Either the registration's hs_token is not matrix.hsToken, or the host in its url is neither the listening address nor publicUrl."
          : "The registration's url does not lead to Wardroom: something else answered there. It must be Wardroom's address, without a path.",
      );
    case "M_URL_NOT_SET":
      return failed(`The homeserver has no url for Wardroom. ${REINSTALL}`);
    case "M_FORBIDDEN":
      return failed(`The homeserver has no application service with the id "${REGISTRATION_ID}". ${REINSTALL}`);
    default:
      return failed(`${answer.message} It did not call Wardroom back, which takes version 1.7 of the Matrix API.`);
  }
}

async function checkAgentUsers(matrix: MatrixConfig, homeserver: Homeserver, agents: string[]): Promise<Finding> {
  if (agents.length === 0) return warning("There is no agent under agents, so there is nobody to invite.");
  const users = agents.map((handle) => agentMxid(matrix, handle));
  for (const as of users) {
    if ((await attempt(homeserver, "GET", clientPath`/v3/account/whoami`, { as })) instanceof HomeserverError) {
      return failed(
        `Wardroom cannot act as ${as}. A running server makes each agent's user; if one is running, the registration's namespace leaves that user out.`,
      );
    }
  }
  return ok(`Wardroom can act as ${users.join(", ")}.`);
}

/**
 * Warns if anyone can register an agent's name. A homeserver with registration turned off refuses the question, which
 * is safe too.
 */
async function checkExclusiveNamespace(matrix: MatrixConfig, homeserver: Homeserver): Promise<Finding[]> {
  const username = `${AGENT_PREFIX}${randomUUID().slice(0, 8)}`;
  const answer = await attempt(homeserver, "GET", clientPath`/v3/register/available`, { query: { username } });
  if (answer instanceof HomeserverError) return [];
  return [warning(`The homeserver offers names such as ${agentMxid(matrix, "new")} to anyone. ${REINSTALL}`)];
}

function checkSettings({ config: { current: config } }: Core, matrix: MatrixConfig): Finding[] {
  const findings: Finding[] = [];
  if (matrix.previousAsToken || matrix.previousHsToken)
    findings.push(warning("The previous tokens still work. End the rotation with: wardroom matrix rotate --finish"));
  if (readableByOthers(envFileBeside(config.file)))
    findings.push(warning("Any user of this machine may read the .env beside the configuration. Run: chmod 600 .env"));
  if (!matrix.federates && Object.keys(matrix.federation).length > 0)
    findings.push(
      warning("matrix.federates is false, yet there are partners: rooms they can join uninvited hold internal data."),
    );
  const listed = [...Object.values(matrix.federation), ...Object.values(matrix.bridges)].flatMap((it) => it.senders);
  for (const sender of listed.filter((mxid) => !Object.hasOwn(matrix.links, mxid))) {
    const principal = findExternalPrincipal(config, sender);
    if (!principal || !Object.keys(config.agents).some((agent) => mayAsk(principal, agent, config)))
      findings.push(warning(`${sender} is listed, but can ask nobody. Add them to an agent's askers.`));
  }
  return findings;
}
