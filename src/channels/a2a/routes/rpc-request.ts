import { isLegacyJsonRpcMethod, isV1JsonRpcMethod } from "@a2a-js/sdk/compat/v0_3";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import {
  A2A_ERROR_CODE as CODE,
  ContentTypeNotSupportedError,
  toJsonRpcError,
  VersionNotSupportedError,
} from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { STREAM_HEADERS } from "../../../http/door.ts";
import { every, SECOND } from "../../../kernel/clock.ts";
import { asWardroomError } from "../../../kernel/errors.ts";
import { QUOTA_EXTENSION } from "../card.ts";
import type { A2aParts, RequestContext } from "./context.ts";
import { A2aHandler } from "./handler.ts";

const HEARTBEAT_MS = 15 * SECOND;
/** The last is what `curl -d` calls any body. */
const JSON_TYPES = /^application\/(json|a2a\+json|x-www-form-urlencoded)\s*(;|$)/i;

const Id = z.union([z.string(), z.int(), z.null()]).default(null);
const Envelope = z.object({ jsonrpc: z.literal("2.0"), id: Id, method: z.string(), params: z.unknown().optional() });
const Text = z.string().nullish();
const Flag = z.boolean().nullish();
const Base64 = Text.refine((it) => !/[^\w+/=\s-]/.test(it ?? ""), "must be base64");
/** A file part in A2A 0.3. */
const File = z.object({ bytes: Base64, uri: Text, name: Text, mimeType: Text }).nullish();
const Part = z
  .object({ text: Text, url: Text, raw: Base64, data: z.unknown().optional(), file: File })
  .refine(
    (part) => Object.values(part).filter((it) => it !== null).length <= 1,
    "must have only one of text, raw, url and data",
  );
/**
 * Checks what the SDK does not. It would coerce any value to text or a flag, skip invalid base64, and drop a part's
 * second content.
 */
const Send = z.object({
  message: z.object({ messageId: Text, taskId: Text, contextId: Text, parts: z.array(Part) }),
  configuration: z.object({ returnImmediately: Flag, blocking: Flag }).nullish(),
});

type RpcError = { code: number; message: string };

/** One JSON-RPC request, from its body to the end of its answer. The SDK reads and writes both versions' messages. */
export class RpcRequest {
  readonly #handler: A2aHandler;
  #id: z.output<typeof Id> = null;
  #legacy = false;

  constructor(
    private readonly parts: A2aParts,
    requestContext: RequestContext,
  ) {
    this.#handler = new A2aHandler(parts, requestContext);
  }

  /** Stops waiting for the task, which keeps running. */
  stop(): void {
    this.#handler.stop();
  }

  async respond(request: FastifyRequest, reply: FastifyReply, version: string): Promise<unknown> {
    this.#legacy = version === "0.3";
    const call = this.#parse(request, version);
    request.setDecorator("rpcId", this.#id);
    if ("code" in call) return this.#errorResponse(call);
    reply.raw.once("close", () => this.stop());
    if (reply.raw.destroyed) this.stop();
    const extensions = this.#legacy ? "x-a2a-extensions" : "a2a-extensions";
    if (request.headers[extensions]?.includes(QUOTA_EXTENSION)) reply.raw.setHeader(extensions, QUOTA_EXTENSION);

    const Transport = this.#legacy ? LegacyJsonRpcTransportHandler : JsonRpcTransportHandler;
    const answer = await new Transport(this.#handler).handle(
      call,
      new ServerCallContext({ requestedVersion: version }),
    );
    if (!(Symbol.asyncIterator in answer))
      return "error" in answer ? this.#failureResponse(answer.error as RpcError) : answer;
    // The stream begins only after its first event, so that a refusal can still have an HTTP status.
    const first = await answer.next().catch((error) => this.#errorOf(error));
    return "code" in first ? this.#failureResponse(first) : this.#stream(reply, first.value, answer);
  }

  #parse({ body: json, headers }: FastifyRequest, version: string): z.output<typeof Envelope> | RpcError {
    if (!JSON_TYPES.test(headers["content-type"] ?? "application/json"))
      return this.#errorOf(new ContentTypeNotSupportedError("The body must have the Content-Type application/json."));
    if (json === undefined) return { code: CODE.PARSE_ERROR, message: "The body is not valid JSON." };
    const call = Envelope.safeParse(json).data;
    this.#id = call?.id ?? Id.safeParse((json as { id?: unknown } | null)?.id).data ?? null;
    if (!call) return { code: CODE.INVALID_REQUEST, message: "The body must be one JSON-RPC 2.0 request." };
    if (version !== "1.0" && !(this.#legacy && this.parts.core.config.current.publishing.legacy))
      return toJsonRpcError(new VersionNotSupportedError("This version is not served. Send A2A-Version: 1.0."));
    if (!(this.#legacy ? isLegacyJsonRpcMethod : isV1JsonRpcMethod)(call.method))
      return { code: CODE.METHOD_NOT_FOUND, message: `A2A ${version} has no such method. Check A2A-Version.` };
    const issue = /^(Send|message\/)/.test(call.method) && Send.safeParse(call.params).error?.issues[0];
    if (issue)
      return { code: CODE.INVALID_PARAMS, message: `${["params", ...issue.path].join(".")}: ${issue.message}.` };
    return { ...call, params: call.params ?? {} };
  }

  /** An error that has no A2A code is thrown to the door's error handler, which gives it an HTTP status. */
  #failureResponse(error: RpcError): object {
    if (this.#handler.failure) throw this.#handler.failure;
    // An internal error that is not ours means that the SDK could not parse the params.
    const unread = error.code === CODE.INTERNAL_ERROR;
    return this.#errorResponse(unread ? { code: CODE.INVALID_PARAMS, message: "The params are malformed." } : error);
  }

  #errorResponse(error: RpcError): object {
    return { jsonrpc: "2.0", id: this.#id, error };
  }

  #errorOf(error: unknown): RpcError {
    return (
      this.#legacy ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(error) : toJsonRpcError(error)
    ) as RpcError;
  }

  /** Ignores backpressure. A task has few events, so a slow reader buffers little more than the reply. */
  async #stream(reply: FastifyReply, first: unknown, rest: AsyncIterable<unknown>): Promise<void> {
    const { clock, log } = this.parts.core;
    const send = (event: unknown): boolean => reply.raw.write(`data: ${JSON.stringify(event)}\n\n`);
    reply.hijack();
    reply.raw.writeHead(200, STREAM_HEADERS);
    send(first);
    const stopHeartbeat = every(clock, HEARTBEAT_MS, () => reply.raw.write(":\n\n"));
    try {
      for await (const event of rest) send(event);
    } catch (thrown) {
      const { code, message, cause } = asWardroomError(thrown);
      if (code === "INTERNAL") log.error({ err: cause }, "A stream failed.");
      send(this.#errorResponse({ code: CODE.INTERNAL_ERROR, message }));
    } finally {
      stopHeartbeat();
      reply.raw.end();
    }
  }
}
