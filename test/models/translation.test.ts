import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { answers, SIGNATURE } from "../fixtures/protocols/answers.ts";
import { PROTOCOLS, startWithEachProtocol, VECTOR } from "../fixtures/protocols/provider.ts";

const parameters = { type: "object", properties: { city: { type: "string" } } };
const calls = [
  ["weather", { city: "Tromsø" }],
  ["weather", {}],
];
const forecast = ({ results }) =>
  results.length > 0
    ? { text: `It is ${results.join(" and ")}.` }
    : { thought: "Two places.", text: "Looking.", calls };

async function start(script, options) {
  const started = await startWithEachProtocol(script, options);
  const settings = { apiKey: started.token, maxRetries: 0 };
  const openai = new OpenAI({ ...settings, baseURL: `${started.server.url}/v1` });
  return { ...started, openai, anthropic: new Anthropic({ ...settings, baseURL: started.server.url }) };
}

/** A conversation through each SDK. `ask` adds the answer to the history as an application does: untouched. */
const callers = {
  chat({ openai }, model, stream) {
    const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content: [{ type: "text", text: "Weather?" }, image] },
    ];
    const body = { model, messages, tools: [{ type: "function", function: { name: "weather", parameters } }] };
    return {
      async ask() {
        const { choices, usage } = await (stream
          ? openai.chat.completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
          : openai.chat.completions.create(body));
        const [{ message, finish_reason }] = choices;
        messages.push(message);
        return {
          text: message.content,
          calls: (message.tool_calls ?? []).map(({ id, function: f }) => [id, f.name, JSON.parse(f.arguments)]),
          capped: finish_reason === "length",
          tokens: [usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens],
        };
      },
      answer: (results) =>
        messages.push(...results.map(([id, content]) => ({ role: "tool", tool_call_id: id, content }))),
    };
  },
  responses({ openai }, model, stream) {
    const image = { type: "input_image", image_url: "data:image/png;base64,AAAA", detail: "auto" };
    const input = [{ role: "user", content: [{ type: "input_text", text: "Weather?" }, image] }];
    const tools = [{ type: "function", name: "weather", parameters, strict: false }];
    const body = { model, instructions: "Be brief.", input, tools };
    return {
      async ask() {
        const { output, output_text, usage, incomplete_details } = await (stream
          ? openai.responses.stream(body).finalResponse()
          : openai.responses.create(body));
        input.push(...output);
        return {
          text: output_text,
          calls: output.flatMap((item) =>
            item.call_id ? [[item.call_id, item.name, JSON.parse(item.arguments)]] : [],
          ),
          capped: incomplete_details?.reason === "max_output_tokens",
          tokens: [usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens],
        };
      },
      answer: (results) =>
        input.push(...results.map(([call_id, output]) => ({ type: "function_call_output", call_id, output }))),
    };
  },
  messages({ anthropic }, model, stream) {
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
    const messages = [{ role: "user", content: [{ type: "text", text: "Weather?" }, image] }];
    const body = {
      model,
      max_tokens: 100,
      system: "Be brief.",
      messages,
      tools: [{ name: "weather", input_schema: parameters }],
    };
    return {
      async ask() {
        const { content, usage, stop_reason } = await (stream
          ? anthropic.messages.stream(body).finalMessage()
          : anthropic.messages.create(body));
        messages.push({ role: "assistant", content });
        const cached = usage.cache_read_input_tokens;
        return {
          text: content.find(({ type }) => type === "text").text,
          calls: content.filter(({ type }) => type === "tool_use").map(({ id, name, input }) => [id, name, input]),
          capped: stop_reason === "max_tokens",
          tokens: [usage.input_tokens + cached + usage.cache_creation_input_tokens, cached, usage.output_tokens],
        };
      },
      answer(results) {
        const content = results.map(([tool_use_id, content]) => ({ type: "tool_result", tool_use_id, content }));
        messages.push({ role: "user", content });
      },
    };
  },
};

describe.each(PROTOCOLS)("the official SDK for %s", (caller) => {
  test("finishes a turn with parallel calls on each provider, streamed and not, and the reasoning goes back", async () => {
    const clients = await start(forecast);
    for (const [model, stream] of PROTOCOLS.flatMap((model) => [
      [model, false],
      [model, true],
    ])) {
      const conversation = callers[caller](clients, model, stream);
      const first = await conversation.ask();
      expect(first).toEqual({
        text: "Looking.",
        calls: calls.map((call, index) => [`call_${index}`, ...call]),
        capped: false,
        tokens: [130, 20, 15],
      });
      conversation.answer([
        ["call_0", "cold"],
        ["call_1", "wet"],
      ]);
      expect(await conversation.ask()).toMatchObject({ text: "It is cold and wet.", calls: [] });
      const { protocol, body, thoughts, signatures } = clients.requests.at(-1);
      expect(protocol).toBe(model);
      expect(JSON.stringify(body)).toMatch(/^(?=.*Be brief)(?=.*AAAA)/);
      expect([thoughts, signatures]).toEqual([["Two places."], protocol === "chat" ? [] : [SIGNATURE]]);
    }
    const { rows } = await clients.server.operator.call("usage_report", { by: "person" });
    expect(rows).toMatchObject([{ name: "ada", tokens: 12 * 145 }]);
  });

  test("sees a capped answer as capped, and an error or a cut in a stream as a failure", async () => {
    let script;
    const clients = await start((request) => script(request));
    const error = { event: "error", data: '{"type":"error","error":{"type":"overloaded_error","message":"Busy."}}' };
    const half = ({ protocol }) => answers[protocol].stream({ text: "Half of a long answer" }).slice(0, 5);
    for (const model of PROTOCOLS) {
      const ask = () => callers[caller](clients, model, true).ask();
      script = () => ({ text: "Half", capped: true });
      expect(await ask()).toMatchObject({ text: "Half", capped: true });
      for (script of [half, (request) => [...half(request), error]]) {
        await expect(ask()).rejects.toBeInstanceOf(caller === "messages" ? Anthropic.APIError : OpenAI.APIError);
      }
    }
  });
});

test("the SDKs list models, embed and count tokens, and are told which field cannot be translated", async () => {
  const { openai, anthropic, requests } = await start(forecast);
  for (const sdk of [openai, anthropic]) {
    expect((await sdk.models.list()).data.map(({ id }) => id).sort()).toEqual(PROTOCOLS.toSorted());
  }
  expect((await openai.embeddings.create({ model: "chat", input: "Hi" })).data[0].embedding).toEqual(VECTOR);
  const messages = [{ role: "user", content: "Hi" }];
  expect(await anthropic.messages.countTokens({ model: "messages", messages })).toEqual({ input_tokens: 42 });

  await expect(openai.chat.completions.create({ model: "messages", messages, seed: 1 })).rejects.toThrow(
    /^400 .*The field seed cannot be translated/,
  );
  await expect(anthropic.messages.create({ model: "chat", messages, max_tokens: 9, top_k: 1 })).rejects.toThrow(
    /^400 .*The field top_k cannot be translated/,
  );
  expect(requests).toEqual([]);
});

test.each(["messages", "responses"])(
  "an agent on a %s model calls a tool, and its signed reasoning goes back",
  async (model) => {
    const script = ({ results }) =>
      results.length > 0 ? { text: "Seen." } : { thought: "Hm.", calls: [["rooms_list", {}]] };
    const settings = { agents: { scribe: { model, allow: ["rooms_list"] } } };
    const { ada, requests } = await startWithEachProtocol(script, { settings });
    await ada.call("rooms_create", { name: "lobby", members: ["scribe"] });
    expect((await ada.reply(await ada.ask("lobby", "@scribe look"))).text).toBe("Seen.");
    expect(requests[1]).toMatchObject({ signatures: [SIGNATURE], results: [expect.stringContaining("lobby")] });
  },
);
