import type { Calls, Input, Result } from "./calls.ts";

const TIMEOUT_MS = 60_000;

/** Its message can be shown as it is. `status` is 0 when no answer came. */
export class CallError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function post(path: string, input: object = {}): Promise<unknown> {
  const response = await fetch(path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(input),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (!response || body === undefined) throw new CallError(0, "Wardroom did not answer. Try again in a moment.");
  if (response.status === 200) return body;
  throw new CallError(response.status, body?.error?.message ?? `Wardroom answered with status ${response.status}.`);
}

export function rpc<Name extends keyof Calls>(name: Name, input: Input<Name>): Promise<Result<Name>> {
  return post(`/rpc/${name}`, input) as Promise<Result<Name>>;
}

export function isSignedOut(error: unknown): boolean {
  return error instanceof CallError && error.status === 401;
}
