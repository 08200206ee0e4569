import { z } from "zod";
import { modelKind } from "../../../src/executors/model/config.ts";
import { modelRunner } from "../../../src/executors/model/runner.ts";
import { remoteKind } from "../../../src/executors/remote/config.ts";
import { WardroomError } from "../../../src/kernel/errors.ts";
import { defineCapability } from "../../../src/kernel/gate/capability.ts";

/** A message carries its job's plan, as in "plan: write guarded relay". Each word is one step. */
export const planIn = (text) => text.split("plan: ")[1]?.match(/\w+/g) ?? [];

export const verbs = {
  model: ["read", "write", "write", "guarded", "say", "relay"],
  remote: ["poll", "progress", "question", "relay"],
};

/** The name of the outside write that a plan's step makes. */
export const writeOf = (job, index) => `${job}:${index}`;

/** `relay` hands the same word on, so two agents go on until the hop limit stops them. */
const replyTo = (agent, plan) =>
  plan.includes("relay") ? `@${agent === "scribe" ? "clerk" : "scribe"} plan: relay` : "Finished.";

export function toolsOn(replica) {
  const tool = (name, effect) =>
    defineCapability({
      ...{ name: `outside_${name}`, summary: name, effect, access: "rules", input: z.object({ id: z.string() }) },
      run: ({ id }, { signal }) => replica.world.send(replica, { signal, write: effect === "write" ? id : undefined }),
    });
  return [tool("read", "read"), tool("write", "write"), tool("guarded", "write")];
}

export function executorsOn(replica) {
  const counted = (runner) => ({ ...runner, mode: "push", run: (run) => replica.world.running(replica, run, runner) });
  const models = {
    chat: (...call) => replica.chat(...call),
    contextOf: async () => ({ contextTokens: 1e6, outputTokens: 16_384 }),
  };
  return [
    { ...counted(modelRunner(replica.core, models, [])), kind: modelKind, resumable: true },
    { ...counted(remoteOn(replica)), kind: remoteKind },
  ];
}

/** Returns the message that the model sends next. */
export function nextTurn({ world }, { job, principal }, { messages }, step) {
  const last = messages.at(-1);
  if (last.content.startsWith("Error:")) world.invariants.toldOfFailure(last.tool_call_id);
  const plan = planIn(messages.findLast(({ role }) => role === "user").content);
  const index = Number(step.split(":")[1]);
  if (index >= plan.length) return { content: replyTo(principal.id, plan) };
  const id = writeOf(job.id, index);
  const [name, input] =
    plan[index] === "say"
      ? ["rooms_say", { room: job.room, text: `@remote ${id} plan: poll` }]
      : [`outside_${plan[index]}`, { id }];
  return { tool_calls: [{ id, type: "function", function: { name, arguments: JSON.stringify(input) } }] };
}

/** Uses the job store as an agent that runs elsewhere does: one send, polls, progress, questions and continuations. */
function remoteOn(replica) {
  const { gate, store } = replica.core;
  const send = (caller, step, signal, after) => {
    const run = () => replica.world.send(replica, { signal, write: writeOf(caller.job.id, step) });
    return gate.perform(caller, { kind: "remote", name: "remote", input: "", once: true, step, run, after });
  };
  return {
    async run(run) {
      const { caller, signal, results } = run;
      const plan = planIn(run.message.text);
      let { at, asked } = run.memo ?? { at: 0 };
      const remember = (memo) => store.write((tx) => run.remember(tx, memo));
      const once = async (step) => {
        const error = results.get(step)?.error;
        if (error) throw new WardroomError(error.code, error.message);
        if (!results.has(step)) await send(caller, step, signal);
      };
      await once("send");
      for (; at < plan.length; at++) {
        if (plan[at] === "progress") await run.progress(`Step ${at}.`);
        if (plan[at] === "poll") return remember({ at: at + 1, asked }).then(() => ({ sleepMs: 500 }));
        if (plan[at] !== "question") continue;
        if (!results.has(String(at)) && (run.answer?.id ?? 0) <= (asked ?? 0)) {
          return remember({ at, asked }).then(() => ({ question: { text: `Question ${at}?` } }));
        }
        await once(String(at));
        asked = run.answer.id;
      }
      return { reply: { text: replyTo("remote", plan) } };
    },
    abandon: (_job, _memo, caller) => send(caller, "cancel"),
  };
}
