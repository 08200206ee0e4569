import type { FastifyError, FastifyReply } from "fastify";
import type { Logger } from "pino";
import { SECOND } from "../clock.ts";
import { asWardroomError, statusOf, WardroomError } from "../errors.ts";

/** Words anything that a route threw, and sets the status and headers. The door sends the body in its own protocol. */
export function failureOf(thrown: unknown, reply: FastifyReply, log: Logger): WardroomError {
  const error = fromFastify(thrown, reply) ?? asWardroomError(thrown);
  if (error.code === "INTERNAL") log.error({ err: error.cause }, "A request failed.");
  if (error.retryAfterMs) reply.header("retry-after", Math.ceil(error.retryAfterMs / SECOND));
  if (error.code === "UNAUTHENTICATED") reply.header("www-authenticate", 'Bearer realm="wardroom"');
  reply.code(statusOf[error.code]);
  return error;
}

function fromFastify(thrown: unknown, reply: FastifyReply): WardroomError | undefined {
  const { statusCode = 500, message } = (thrown ?? {}) as Partial<FastifyError>;
  if (statusCode === 413) {
    const limit = (reply.request.routeOptions.bodyLimit ?? 0) / 2 ** 20;
    return new WardroomError("TOO_LARGE", `The request is over the limit of ${limit} MiB.`);
  }
  return statusCode < 500 ? new WardroomError("INVALID_INPUT", `The request is malformed: ${message}.`) : undefined;
}

/** An empty body is `{}`. */
export function parseJson(body: string): unknown {
  try {
    return body === "" ? {} : JSON.parse(body);
  } catch (error) {
    // The parser's own message can quote the body, which may hold a secret.
    const position = /position (\d+)/.exec((error as Error).message)?.[1];
    throw new WardroomError(
      "INVALID_INPUT",
      `The body is not valid JSON${position ? ` (at character ${position})` : ""}.`,
    );
  }
}
