import type { FastifyInstance, FastifyRequest } from "fastify";
import { SHOWN_TYPES } from "../../../executors/files.ts";
import { readJson } from "../../../http/admission.ts";
import { bearerOf } from "../../../http/authenticate.ts";
import type { Routes } from "../../../http/door.ts";
import { failureOf } from "../../../http/failure.ts";
import { agentNamed } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import type { Caller } from "../../../kernel/gate/caller.ts";
import type { A2aService } from "../service.ts";
import type { Access } from "../tasks.ts";
import type { A2aParts } from "./context.ts";
import type { RpcRequest } from "./rpc-request.ts";

type Request = FastifyRequest<{ Params: { agent: string }; Querystring: Record<string, unknown> }>;

/** What differs between the main listener and the partners' own. */
interface Listener {
  address(): string;
  caller(token: string | undefined, request: FastifyRequest): Promise<Caller>;
  certificates: boolean;
}

/** JSON-RPC's code for an error that the server defines. The HTTP status tells the kind. */
const REFUSED = -32000;

function a2aDoor(app: FastifyInstance, parts: A2aParts): void {
  const { core, auth, partners } = parts;
  const hasPartnerListener = core.config.current.publishing.listen !== undefined;
  serve(app, parts, {
    address: core.publicUrl,
    certificates: false,
    async caller(token, { socket }) {
      // A JWT contains dots, and Wardroom's own tokens do not.
      if (token?.includes(".")) {
        if (hasPartnerListener)
          throw new WardroomError("UNAUTHENTICATED", "Partners have an address of their own. Use that.");
        return partners.authenticator.authenticate(token, socket);
      }
      const caller = await auth.byToken(token);
      return caller.via === "api" ? { ...caller, via: "a2a" } : caller;
    },
  });
}

export function a2aRoutes(partners: A2aService): Routes {
  return {
    doors: [(app, parts) => a2aDoor(app, { ...parts, partners })],
    extraListener({ config }) {
      const { listen, url, tls } = config.current.publishing;
      if (!listen) return undefined;
      const publicUrl = (): string => (config.current.publishing.url ?? (url as string)).replace(/\/+$/, "");
      return {
        key: "publishing.listen",
        address: listen,
        pair: tls && ((it) => it.publishing.tls ?? tls),
        requestCert: true,
        names: () => ({ listen, publicUrl: publicUrl() }),
        doors: [(app, parts) => partnerDoor(app, { ...parts, partners }, publicUrl)],
      };
    },
  };
}

function partnerDoor(app: FastifyInstance, parts: A2aParts, address: () => string): void {
  const { partners } = parts;
  serve(app, parts, {
    address,
    certificates: parts.core.config.current.publishing.tls !== undefined,
    caller: (token, { socket }) => partners.authenticator.authenticate(token, socket),
  });
}

function serve(app: FastifyInstance, parts: A2aParts, listener: Listener): void {
  const { core, auth, partners, admission } = parts;
  const open = new Map<string, Set<RpcRequest>>();
  let sdk: Promise<typeof import("./rpc-request.ts")> | undefined;

  function published({ params: { agent } }: Request): string {
    if (agentNamed(core.config.current, agent)?.publish) return agent;
    throw new WardroomError("NOT_FOUND", "No agent is published here under that name.");
  }
  const urlOf = (agent: string): string => `${listener.address()}/a2a/${agent}`;

  async function accessOf(request: Request): Promise<Access> {
    const agent = published(request);
    return { agent, caller: await listener.caller(bearerOf(request.headers), request) };
  }

  admission.guard(app, {
    senderOf: (request) => request.getDecorator<Access>("access").caller,
    reauthenticate: async (request: Request) => request.setDecorator("access", await accessOf(request)),
    // A body that is not JSON becomes undefined, which gets JSON-RPC's own parse error.
    read: (bytes) => (bytes.length > 0 ? readJson(bytes).catch(() => undefined) : undefined),
    readsSmallBodies: true,
  });
  app.decorateRequest("access", null);
  app.decorateRequest("rpcId", null);
  app.setErrorHandler((thrown, request, reply) => {
    const { code, message } = failureOf(thrown, reply, core.log);
    const data = [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: code, domain: "wardroom" }];
    const error = { code: code === "INTERNAL" ? -32603 : REFUSED, message, data };
    reply.send({ jsonrpc: "2.0", id: request.getDecorator("rpcId"), error });
  });
  app.addHook("preClose", async () => {
    for (const rpcRequests of open.values()) for (const rpcRequest of rpcRequests) rpcRequest.stop();
  });

  app.get("/a2a/:agent/.well-known/agent-card.json", async (request: Request, reply) => {
    const [agent, config] = [published(request), core.config.current];
    const legacy = config.publishing.legacy && versionOf(request) !== "1.0";
    const { cardOf, etagOf } = await import("../card.ts");
    reply.headers({ "cache-control": "max-age=300", vary: "A2A-Version" });
    const reads = agentNamed(config, agent)?.model ? SHOWN_TYPES : undefined;
    const place = { agent, url: urlOf(agent), certificates: listener.certificates, reads, legacy };
    const card = cardOf(place, config, partners.signer);
    const etag = etagOf(card);
    reply.header("etag", etag);
    // Tags are compared weakly, so the `W/` before one does not matter.
    return request.headers["if-none-match"]?.includes(etag.slice("W/".length)) ? reply.code(304).send() : card;
  });

  app.get("/a2a/:agent/.well-known/jwks.json", (request: Request) => published(request) && partners.signer.keySet());

  // The caller is checked before the body is read, so that a stranger cannot make the server buffer one.
  const onRequest = async (request: Request): Promise<void> => {
    if (auth.draining) throw new WardroomError("UNAVAILABLE", "Wardroom is stopping. Try again in a moment.");
    const access = await accessOf(request);
    await partners.tasks.admit(access);
    request.setDecorator("access", access);
  };
  for (const path of ["/a2a/:agent", "/a2a/:agent/"]) {
    app.post(path, { onRequest }, async (request: Request, reply) => {
      const access = request.getDecorator<Access>("access");
      sdk ??= import("./rpc-request.ts");
      const { RpcRequest } = await sdk;
      const { id } = access.caller.principal;
      const { openRequests } = core.config.current.publishing;
      const callersRequests = open.get(id) ?? new Set();
      if (callersRequests.size >= openRequests)
        throw new WardroomError("RATE_LIMITED", `${id} has ${openRequests} requests open. Let one end first.`);
      // Callers who were already waiting when the shutdown began still get their responses.
      const recheck = async (): Promise<void> => partners.tasks.check(auth.draining ? access : await accessOf(request));
      const rpcRequest = new RpcRequest(parts, { access, url: urlOf(access.agent), recheck });
      open.set(id, callersRequests.add(rpcRequest));
      try {
        return await rpcRequest.respond(request, reply, versionOf(request));
      } finally {
        if (callersRequests.delete(rpcRequest) && callersRequests.size === 0) open.delete(id);
      }
    });
  }
}

/** Returns the requested A2A version without its patch number. A request that names none is 0.3. */
function versionOf({ headers, query }: Request): string {
  return String(headers["a2a-version"] || query["A2A-Version"] || "0.3")
    .split(".", 2)
    .join(".");
}
