import { createParser } from "eventsource-parser";
import type { ConfigCheck } from "../config/load.ts";
import { modelNamed } from "../config/models.ts";
import { WardroomError } from "../errors.ts";
import type { Capability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { columns, query } from "../store/query.ts";
import type { UsageRow } from "../store/schema/usage.ts";
import type { Chat } from "./chat.ts";
import { playScript } from "./scripts.ts";
import { TurnBuilder } from "./turn.ts";

const insert = query((db, $: Pick<UsageRow, "at" | "model" | "job" | "root" | "input" | "output" | "cost">) =>
  db.insertInto("usage").values({
    ...columns($, "at", "model", "job", "root", "input", "output", "cost"),
    person: "",
    groups: "",
    agent: "",
    room: "",
    state: "exact",
  }),
);

export interface Models {
  capabilities: Capability[];
  chat: Chat;
  /** Only when this process serves. */
  start(): Promise<void>;
  close(): Promise<void>;
}

/** Runs on every load of the configuration, and in `wardroom check`. */
export const checkModels: ConfigCheck = () => [];

export function createModels(core: Core): Models {
  return {
    capabilities: [],
    chat(caller, request, { step, signal, onText }) {
      const model = modelNamed(core.config.current.models, request.model);
      const body = JSON.stringify({
        ...request,
        model: model?.model ?? request.model,
        tools: request.tools?.length ? request.tools : undefined,
        stream: true,
        stream_options: { include_usage: true },
      });
      let usage = { prompt_tokens: 0, completion_tokens: 0 };
      return core.gate.perform(caller, {
        kind: "model",
        name: request.model,
        input: body,
        once: false,
        step,
        async run() {
          const builder = new TurnBuilder();
          if (model?.provider === "scripted") {
            builder.add({ choices: [{ message: playScript(request) }] });
            return builder.turn();
          }
          const onEvent = ({ data }: { data: string }): void => {
            if (data === "[DONE]") return;
            const chunk = JSON.parse(data);
            usage = chunk.usage ?? usage;
            builder.add(chunk);
            onText(builder.text);
          };
          try {
            const headers = {
              "content-type": "application/json",
              ...(model?.apiKey && { authorization: `Bearer ${model.apiKey}` }),
            };
            const response = await fetch(`${model?.baseUrl}/chat/completions`, {
              method: "POST",
              body,
              signal,
              headers,
            });
            if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
            const parser = createParser({ onEvent });
            for await (const text of response.body.pipeThrough(new TextDecoderStream())) parser.feed(text);
          } catch (cause) {
            throw new WardroomError("UNAVAILABLE", `The model ${request.model} is unavailable.`, { cause });
          }
          return builder.turn();
        },
        async after(tx) {
          const { prompt_tokens: input, completion_tokens: output } = usage;
          const cost = Math.round((input * (model?.price?.input ?? 0) + output * (model?.price?.output ?? 0)) * 1000);
          await tx.run(insert, {
            at: tx.now,
            model: request.model,
            job: caller.job?.id ?? null,
            root: caller.job?.root ?? null,
            input,
            output,
            cost,
          });
        },
      });
    },
    async start() {},
    async close() {},
  };
}
