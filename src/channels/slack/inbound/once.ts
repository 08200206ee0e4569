import { WardroomError } from "../../../kernel/errors.ts";
import type { Caller } from "../../../kernel/gate/caller.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import type { SlackContext } from "../context.ts";
import type { Sender } from "../rooms/users.ts";
import { markHandled } from "./inbox.ts";

type Unit = (tx: Tx) => Promise<unknown> | unknown;

function callerOf({ principal }: Sender): Caller {
  return { principal, via: "slack" };
}

function markingHandled(id: string, unit?: Unit): (tx: Tx) => Promise<void> {
  return async (tx) => {
    if (await markHandled(tx, id)) await unit?.(tx);
  };
}

/** Marks the event as handled and runs `unit` in the same commit, unless another server has handled it. */
export function handleOnce({ core }: SlackContext, id: string, unit?: Unit): Promise<void> {
  return core.store.write(markingHandled(id, unit));
}

/** Like `handleOnce`, for an action of the sender's, which passes the gate under this name. It is queued at once. */
export function handleThroughGate(
  { core }: SlackContext,
  { id, sender }: { id: string; sender: Sender },
  { name, storedBytes = 0 }: { name: string; storedBytes?: number },
  unit: Unit,
): Promise<void> {
  return core.gate.perform(callerOf(sender), {
    ...{ kind: "tool", name, input: id, once: true, skipQueue: true, storedBytes },
    before: markingHandled(id, unit),
    run: async () => {},
  });
}

/** Calls a capability for the sender. One that commits marks the event as handled too, so it runs once. */
export async function callAs<Result>(
  { core }: SlackContext,
  { id, sender }: { id: string; sender: Sender },
  name: string,
  input: object,
): Promise<Result> {
  const commitWith = async (tx: Tx): Promise<void> => {
    if (!(await markHandled(tx, id))) throw new WardroomError("CONFLICT", "Another server has handled this event.");
  };
  const { result, approval } = await core.gate.call(callerOf(sender), name, input, { commitWith });
  if (approval) throw new WardroomError("DENIED", `The policy requires an approval for ${name}. Use the web app.`);
  return result as Result;
}

/** Audits an event that did not pass through the gate. */
export function auditEvent(
  { core }: SlackContext,
  tx: Tx,
  { id, sender }: { id: string; sender: Sender },
  capability: string,
  outcome: string,
): void {
  const { id: actor, origin } = sender.principal;
  const input = core.audit.hashInput(id);
  core.audit.record(tx, { actor, origin, via: "slack", asker: null, job: null, capability, input }, outcome);
}
