import { WardroomError } from "../../../src/kernel/errors.ts";
import * as http from "../../../src/sdk/client/http.ts";
import type { Calls, Input, Result } from "./calls.ts";

const TIMEOUT_MS = 60_000;
/** These take as long as the server needs for a long log, or for a model. */
const UNHURRIED = ["/rpc/audit_verify", "/rpc/agents_test"];

/** The message of what it throws can be shown as it is. */
export function post(path: string, input: object = {}): Promise<unknown> {
  const signal = UNHURRIED.includes(path) ? undefined : AbortSignal.timeout(TIMEOUT_MS);
  return http.post(fetch, path, input, signal).catch(reword);
}

/** The browser streams the file from its disk. */
export function upload(room: string, file: File): Promise<Result<"attachments_add">> {
  const query = new URLSearchParams({ room, name: file.name.slice(-200) });
  return http.postBody(fetch, `/attachments?${query}`, { body: file }).catch(reword) as Promise<
    Result<"attachments_add">
  >;
}

export function uploadDocument(input: Omit<Input<"knowledge_upload">, "data">, file: File): Promise<unknown> {
  const entries = Object.entries({ ...input, fileName: file.name }).map(([key, value]) => [key, String(value)]);
  return http.postBody(fetch, `/knowledge?${new URLSearchParams(entries)}`, { body: file }).catch(reword);
}

function reword(error: unknown): never {
  if (error instanceof http.NoAnswer) error.message = "Wardroom did not answer. Try again in a moment.";
  throw error;
}

export function rpc<Name extends keyof Calls>(name: Name, input: Input<Name>): Promise<Result<Name>> {
  return post(`/rpc/${name}`, input) as Promise<Result<Name>>;
}

export function isSignedOut(error: unknown): boolean {
  return error instanceof WardroomError && error.code === "UNAUTHENTICATED";
}

/** The address names something that is not there, or not for this person. */
export function isMissing(error: unknown): boolean {
  return error instanceof WardroomError && (error.code === "NOT_FOUND" || error.code === "INVALID_INPUT");
}
