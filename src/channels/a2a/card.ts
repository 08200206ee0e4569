import { hash } from "node:crypto";
import canonicalize from "canonicalize";
import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import type { CardSigner, Signed } from "./signer.ts";

export const QUOTA_EXTENSION = "urn:wardroom:a2a:quota:1";

const ANY_FILE = ["text/plain", "application/json", "application/octet-stream"];

interface CardOptions {
  agent: string;
  /** The JSON-RPC endpoint. */
  url: string;
  certificates: boolean;
  /** The media types that the agent reads, unless it takes any file. */
  reads: string[] | undefined;
  /** Also include the fields of A2A 0.3. */
  legacy: boolean;
}

/**
 * Returns an agent's signed card. It must hold no empty value, because the official SDKs drop those before they verify
 * a signature, and the specification does not.
 */
export function cardOf(
  { agent, url, certificates, reads, legacy }: CardOptions,
  config: Config,
  signer: CardSigner,
): { signatures: Omit<Signed, "payload">[] } {
  const description = agentNamed(config, agent)?.description || `The agent ${agent}.`;
  const versions = config.publishing.legacy ? ["1.0", "0.3"] : ["1.0"];
  const bearer = { httpAuthSecurityScheme: { scheme: "Bearer" } };
  const certificate = { mtlsSecurityScheme: { description: "A client certificate that the operator has listed." } };
  const securitySchemes = { bearer, ...(certificates && { certificate }) };
  const quota = "A message's metadata may carry maxTokens. A task that has ended has a signed usageReceipt in its own.";
  const card = {
    name: agent,
    description,
    version: "1",
    supportedInterfaces: versions.map((protocolVersion) => ({ url, protocolBinding: "JSONRPC", protocolVersion })),
    capabilities: { streaming: true, extensions: [{ uri: QUOTA_EXTENSION, description: quota }] },
    securitySchemes,
    securityRequirements: Object.keys(securitySchemes).map((name) => ({ schemes: { [name]: { list: ["asker"] } } })),
    defaultInputModes: reads ?? ANY_FILE,
    defaultOutputModes: ANY_FILE,
    skills: [{ id: agent, name: agent, description, tags: [agent] }],
  };
  const forBoth = {
    ...card,
    ...{ url, protocolVersion: "0.3.0", preferredTransport: "JSONRPC" },
    securitySchemes: {
      bearer: { ...bearer, type: "http", scheme: "Bearer" },
      ...(certificates && { certificate: { ...certificate, type: "mutualTLS" } }),
    },
  };
  // A 1.0 SDK verifies only the fields that it knows, so a card with 0.3's fields is signed with and without them.
  const signatures = (legacy ? [forBoth, card] : [card])
    .flatMap((it) =>
      signer.signWithEach({ typ: "JOSE", jku: `${url}/.well-known/jwks.json` }, canonicalize(it) as string),
    )
    .map(({ payload: _, ...detached }) => detached);
  return { ...(legacy ? forBoth : card), signatures };
}

/** Each signing gives other bytes, so the tag is a weak one. It changes with the card and with the keys that sign it. */
export function etagOf({ signatures, ...card }: ReturnType<typeof cardOf>): string {
  return `W/"${hash("sha256", JSON.stringify([card, signatures.map((it) => it.protected)]), "base64url")}"`;
}
