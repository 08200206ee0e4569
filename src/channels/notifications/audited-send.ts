import type { Delivery } from "../../kernel/channels/channel.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { OPERATOR } from "../../kernel/identity/principals.ts";
import { SERVER } from "../../kernel/rooms/events.ts";

const SERVER_CALLER: Caller = { principal: { ...OPERATOR, id: SERVER }, via: "operator" };

/** Makes one attempt at a delivery through the gate, so that the audit records it under this name. */
export function sendAudited<Result>(
  { gate }: Core,
  name: string,
  { id }: Delivery<unknown>,
  run: () => Promise<Result>,
): Promise<Result> {
  return gate.perform(SERVER_CALLER, { kind: "remote", name, input: id, once: true, skipLimits: true, run });
}
