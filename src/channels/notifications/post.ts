import { type Clock, MINUTE, SECOND } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { fetchOutside } from "../../kernel/outbound/fetch.ts";
import { pushLimits } from "./limits.ts";

/** With these, no connection was made. */
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];

/** The service certainly did not take the notification, and may take it later. */
export class ServiceBusyError extends WardroomError {}

export interface Attempt {
  clock: Clock;
  signal: AbortSignal;
}

/** Either the status of the answer, or why none came. */
export interface Answer {
  status?: number;
  /** How long the service asks to be left alone. */
  retryAfterMs?: number;
  cause?: unknown;
}

export async function post(url: string, request: RequestInit, { clock, signal }: Attempt): Promise<Answer> {
  // Node 20 can garbage-collect an `AbortSignal.timeout` inside `AbortSignal.any` before it fires.
  const timeout = new AbortController();
  const disarm = clock.after(pushLimits.answerSeconds * SECOND, () => timeout.abort());
  try {
    const signals = AbortSignal.any([signal, timeout.signal]);
    const response = await fetchOutside(url, { ...request, method: "POST", redirect: "manual", signal: signals });
    await response.body?.cancel();
    const retryAfterMs = (Number(response.headers.get("retry-after")) || 0) * SECOND;
    return { status: response.status, retryAfterMs: Math.min(retryAfterMs, pushLimits.freshMinutes * MINUTE) };
  } catch (cause) {
    return { cause };
  } finally {
    disarm();
  }
}

/** Returns the error for an answer that was not a success. */
export function failureOf(service: string, { status, retryAfterMs, cause }: Answer, advice: string): WardroomError {
  const neverSent = NEVER_SENT.includes((cause as { cause?: { code?: string } } | undefined)?.cause?.code ?? "");
  const Failure = neverSent || status === 429 || status === 503 ? ServiceBusyError : WardroomError;
  const problem = status ? `${service} answered ${status}.` : `${service} did not answer.`;
  return new Failure("UNAVAILABLE", `${problem} ${advice}`, { cause, retryAfterMs, inDoubt: !status && !neverSent });
}
