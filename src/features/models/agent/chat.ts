import { hash } from "node:crypto";
import type { Chat, ChatMessage, ChatRequest, ModelContext } from "../chat.ts";
import type { ModelConfig } from "../config.ts";
import { BYTES_PER_TOKEN } from "../cost/token-estimate.ts";
import type { ModelGateway } from "../gateway.ts";
import type { ModelRequest } from "../plan.ts";
import type { ContextSizes } from "../providers/context-sizes.ts";
import { ProviderFailure } from "../providers/failures.ts";
import { providerOperationFor, type Target } from "../providers/routes.ts";
import { historyFor } from "./history.ts";
import { TurnSink } from "./turn.ts";

/** The chat templates of these models often open their reasoning for them, so their text has only the closing tag. */
const OPENED_BY_TEMPLATE = /\br1\b|qwq|thinking|qwen3\.[5-9]|minimax/i;

/** Returns the call that Wardroom's own agents make. The request is written anew for each model that is tried. */
export function createChat(gateway: ModelGateway, sizes: ContextSizes): Chat {
  /** Whether a model's last answer began in the middle of its reasoning. */
  const opensReasoning = new WeakMap<ModelConfig, boolean>();

  return async (caller, request, { step, signal, config, onText, onReasoning, isLast = () => false }) => {
    const { model, messages, tools, reasoning, temperature } = request;
    const sink = new TurnSink(onText, onReasoning);
    const agent = { cacheKey: hash("sha256", `${caller.principal.id} ${caller.job?.room}`).slice(0, 32) };
    const body = {
      model,
      ...(tools?.length && { tools }),
      messages,
      stream: true,
      stream_options: { include_usage: true },
    };
    const plain: ModelRequest = { operation: "chat", model, body: () => body, anthropicHeaders: {}, agent };

    async function requestFor(target: Target): Promise<ModelRequest> {
      const providerOperation = providerOperationFor(target, "chat", true);
      const history = historyFor(request, target, providerOperation);
      const context = await sizes.of(target);
      const bytes = textBytes(history.messages) + JSON.stringify(tools ?? []).length;
      if (context.truncatesSilently && bytes / BYTES_PER_TOKEN > context.contextTokens) {
        const what = `would silently cut this request, which is too long for the model's context of ${context.contextTokens} tokens`;
        throw new ProviderFailure(target.name, what, { code: "INVALID_INPUT", tooLong: true });
      }
      sink.expect({
        name: target.name,
        origin: history.origin,
        opensReasoning: opensReasoning.get(target.model) ?? OPENED_BY_TEMPLATE.test(target.upstream),
        learn: (opens) => opensReasoning.set(target.model, opens),
      });
      const max_tokens = outputCap(request, target, context, bytes);
      const settings = { reasoning_effort: reasoning, temperature, max_tokens };
      return { ...plain, body: () => ({ ...body, messages: history.messages, ...settings }) };
    }

    return gateway.call({ ...plain, requestFor, caller, sink, signal, step, isLast, config });
  };
}

/** Some servers refuse a request whose cap does not fit in the context beside its prompt, so it is lowered to fit. */
function outputCap(request: ChatRequest, target: Target, context: ModelContext, bytes: number): number | undefined {
  const { model, workarounds } = target;
  const stated = [...workarounds].flatMap((workaround) => /^output cap (\d+)$/.exec(workaround)?.[1] ?? []).map(Number);
  // Two bytes to a token overstates nearly any text.
  const room = Math.max(context.outputTokens, context.contextTokens - Math.ceil(bytes / 2));
  const most = Math.min(room, ...stated);
  const wanted = request.maxOutputTokens ?? model.defaultOutputTokens;
  return most < wanted ? most : request.maxOutputTokens;
}

function textBytes(messages: ChatMessage[]): number {
  let bytes = 0;
  for (const message of messages) {
    const { content } = message;
    const texts = Array.isArray(content) ? content.map((part) => (part.type === "text" ? part.text : "")) : [content];
    if (message.role === "assistant") texts.push(...(message.tool_calls ?? []).map((call) => call.function.arguments));
    for (const text of texts) bytes += Buffer.byteLength(text ?? "");
  }
  return bytes;
}
