import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import { expect, onTestFinished } from "vitest";
import { startProvider } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { startIssuer } from "./issuer.ts";

export const messageOf = (text, more) => ({ messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], ...more });
export const stateOf = (task) => task.status.state.replace("TASK_STATE_", "");
export const replyOf = (task) => task.artifacts[0].parts[0].text;

/** A promise that a test settles. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  onTestFinished(() => open("Done."));
  return { opened, open };
}

/** One token's view of one agent, at the wire. */
export function visitor(server, token, agent = "desk") {
  const post = (body, headers, signal) =>
    fetch(`${server.url}/a2a/${agent}`, {
      method: "POST",
      headers: {
        "a2a-version": "1.0",
        "content-type": "application/json",
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      body,
      signal,
    });
  const envelope = (method, params) => JSON.stringify({ jsonrpc: "2.0", id: 7, method, params });

  /** `{status, result, error}`. */
  async function attempt(method, params, headers) {
    const response = await post(envelope(method, params), headers);
    return { status: response.status, ...(await response.json()) };
  }
  async function call(method, params) {
    const { result, error } = await attempt(method, params);
    if (error) throw new Error(JSON.stringify(error));
    return result;
  }
  const get = (id) => call("GetTask", { id });
  return {
    post,
    attempt,
    call,
    get,
    trySend: (text, more) => attempt("SendMessage", { message: messageOf(text, more) }),
    send: async (text, more) => (await call("SendMessage", { message: messageOf(text, more) })).task,
    start: async (text, more) =>
      (await call("SendMessage", { message: messageOf(text, more), configuration: { returnImmediately: true } })).task,
    taskIn: (id, state) =>
      eventually(async () => {
        const task = await get(id);
        expect(stateOf(task)).toBe(state);
        return task;
      }),
    /** Resolves with the first event. `events` holds each result or error. */
    async stream(method, params) {
      const stop = new AbortController();
      const response = await post(envelope(method, params), {}, stop.signal);
      const events = [];
      const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data).result ?? JSON.parse(data)) });
      const sink = new WritableStream({ write: (text) => parser.feed(text) });
      const ended = response.body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => {});
      onTestFinished(() => stop.abort());
      await eventually(() => expect(events).not.toEqual([]));
      return { events, ended, drop: () => stop.abort() };
    },
  };
}

/** The published agent `desk`, and the partners `acme` and `globex`. `acme` adds to that partner's settings. */
export async function startDesk(script = () => "Hello.", { desk, acme, agents, ...more } = {}) {
  const [provider, issuer] = [await startProvider(script), await startIssuer()];
  const settings = {
    models: { main: provider.model },
    agents: { desk: { model: "main", publish: true, ...desk }, ...agents },
    partners: { acme: issuer.partner("acme-a2a", acme), globex: issuer.partner("globex-a2a") },
    ...more,
  };
  const server = await startWardroom(settings);
  const tokens = { acme: await issuer.token("acme-a2a"), globex: await issuer.token("globex-a2a") };
  return {
    ...{ server, provider, issuer, settings, tokens },
    acme: visitor(server, tokens.acme),
    globex: visitor(server, tokens.globex),
  };
}
