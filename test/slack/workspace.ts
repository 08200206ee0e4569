import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WebClient } from "@slack/web-api";
import { createEmulator } from "emulate";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { BOT_SCOPES } from "../../src/channels/slack/admin/manifest.ts";
import { eventually } from "../fixtures/client.ts";
import { freePort } from "../fixtures/ports.js";
import { refusalOf, shownText } from "./blocks.ts";

export const TOKENS = {
  botToken: "xoxb-bot-0123456789",
  appToken: "xapp-app-0123456789",
  signingSecret: "5e".repeat(16),
};
export const [BOT, BOT_ID] = ["UWARDROOM", "BWARDROOM"];

/** What Slack says of each user, beyond what the emulator does. `gus` is a guest, and `eve` is from another organisation. */
const USERS = { ada: {}, ben: {}, nia: {}, gus: { is_restricted: true }, eve: { team_id: "TELSEWHERE" } };

/**
 * A Slack workspace: the emulator, behind a stand-in for what the emulator lacks. That is the delivery of events and
 * clicks, by Socket Mode or the Events API; guests and shared channels; and Slack's refusals of bad blocks, of a channel
 * that the app is not in, and of a revoked token.
 */
export async function startWorkspace() {
  const front = createServer((request, response) => void handle(request, response).catch(() => response.destroy()));
  await once(front.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${front.address().port}`;
  const port = await freePort();
  const names = Object.keys(USERS);
  const app = { client_id: "1.1", client_secret: "x", name: "Wardroom", redirect_uris: [] };
  const seed = {
    strict_scopes: true,
    users: names.map((name) => ({ name, email: `${name.toUpperCase()}@example.org` })),
    oauth_apps: [{ ...app, bot_user_id: BOT, bot_id: BOT_ID }],
    tokens: [
      { token: TOKENS.botToken, type: "bot", user_id: BOT, bot_id: BOT_ID, scopes: BOT_SCOPES },
      ...names.map((user) => ({ token: `xoxp-${user}`, user })),
    ],
  };
  const emulator = await createEmulator({ service: "slack", port, baseUrl: url, seed: { slack: seed } });
  const direct = `http://127.0.0.1:${port}`;
  const clientOf = (token) =>
    new WebClient(token, { slackApiUrl: `${direct}/api/`, retryConfig: { retries: 0 }, logLevel: "error" });
  const bot = clientOf(TOKENS.botToken);
  const { members } = await bot.users.list({});
  const ids = Object.fromEntries(members.map(({ name, id }) => [name, id]));

  const sockets = new WebSocketServer({ server: front });
  const acks = new Map();
  const tickets = new Set();
  sockets.on("connection", (socket, request) => {
    if (!tickets.delete(request.url)) return socket.terminate();
    socket.on("error", () => {}).on("message", (data) => acks.get(JSON.parse(data).envelope_id)?.(true));
    socket.send(JSON.stringify({ type: "hello" }));
  });
  let isOver = false;
  onTestFinished(async () => {
    isOver = true;
    for (const socket of sockets.clients) socket.terminate();
    front.closeAllConnections();
    front.close();
    void emulator.close();
  });

  const faults = [];
  const slack = {
    ids,
    sockets,
    apiUrl: `${url}/api/`,
    /** Every call of the app's, as `{method, ...arguments}`. */
    calls: [],
    ephemeral: [],
    /** More fields for each user and channel, by id. */
    traits: Object.fromEntries(names.map((name) => [ids[name], { ...USERS[name] }])),
    scopes: [...BOT_SCOPES],
    revoked: new Set(),
    /** Where the Events API sends. Without it, events go by Socket Mode. */
    requestUrl: undefined,
    /** While this is true, events are lost for good. */
    losesEvents: false,
    /** Makes the next calls of a method fail: with a 429, a 500, an error's name, or by "lose"-ing the response. */
    fail: (method, how, times = 1) => faults.push(...Array(times).fill({ method, how })),
    /** Runs when a call has taken effect, before its response is lost. */
    afterLoss: undefined,
    deliver,
    emit: (event) => deliver({ type: "event_callback", event_id: `Ev${randomUUID()}`, event }),
    async changeUser(name, traits) {
      Object.assign(slack.traits[ids[name]], traits);
      await slack.emit({ type: "user_change", user: withTraits((await bot.users.info({ user: ids[name] })).user) });
    },
    /** A channel with these members and the app. */
    async channel(people, { isPrivate = true } = {}) {
      const owner = clientOf(`xoxp-${people[0]}`);
      const { id } = (await owner.conversations.create({ name: `c${randomUUID().slice(0, 8)}`, is_private: isPrivate }))
        .channel;
      const channel = conversation(id, owner);
      for (const name of [...people.slice(1), "app"]) await channel.invite(name);
      return channel;
    },
    /** A user's direct messages with the app. */
    async direct(name) {
      const client = clientOf(`xoxp-${name}`);
      return conversation((await client.conversations.open({ users: BOT })).channel.id, client);
    },
  };

  const withTraits = (it) => it && { ...it, ...slack.traits[it.id] };

  async function handle(request, response) {
    const body = await buffer(request);
    const method = /^\/api\/(.+)/.exec(request.url)?.[1];
    const headers = {
      authorization: request.headers.authorization ?? "",
      "content-type": request.headers["content-type"] ?? "",
    };
    const forward = () =>
      fetch(direct + request.url, { method: request.method, headers, body: body.length ? body : undefined });
    if (!method) {
      const answer = await forward();
      return response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    }
    const args = Object.fromEntries(new URLSearchParams(body.toString()));
    slack.calls.push({ method, ...args });
    const at = faults.findIndex((it) => it.method === method);
    const fault = at >= 0 ? faults.splice(at, 1)[0].how : undefined;
    if (typeof fault === "number") return response.writeHead(fault, { "retry-after": "30" }).end();
    const error =
      (fault !== "lose" && fault) || (await refusal(method, args, headers.authorization.slice("Bearer ".length)));
    const result = error ? { ok: false, error } : await perform(method, args, forward);
    if (fault === "lose") {
      await slack.afterLoss?.();
      return response.destroy();
    }
    response.writeHead(200, { "content-type": "application/json", "x-oauth-scopes": slack.scopes.join(",") });
    response.end(JSON.stringify(result));
  }

  async function refusal(method, args, token) {
    if (slack.revoked.has(token)) return "token_revoked";
    if (!Object.values(TOKENS).includes(token)) return "invalid_auth";
    if ((method === "apps.connections.open") !== (token === TOKENS.appToken)) return "not_allowed_token_type";
    if (!/^(chat\.|conversations\.(history|replies))/.test(method)) return undefined;
    const { channel } = await bot.conversations.info({ channel: args.channel }).catch(() => ({}));
    return !channel ? "channel_not_found" : !channel.is_member ? "not_in_channel" : refusalOf(method, args);
  }

  async function perform(method, args, forward) {
    if (method === "apps.connections.open") {
      const ticket = `/link/${randomUUID()}`;
      tickets.add(ticket);
      return { ok: true, url: url.replace("http", "ws") + ticket };
    }
    const result = await (await forward()).json();
    // Slack does not admit that a private channel exists.
    if (result.error === "not_in_channel") result.error = "channel_not_found";
    if (method === "users.list") result.members = result.members.map(withTraits);
    if (method === "users.info") result.user = withTraits(result.user);
    if (method === "conversations.info") result.channel = withTraits(result.channel);
    if (args.include_all_metadata !== "true") for (const message of result.messages ?? []) delete message.metadata;
    if (result.ok && method === "chat.postEphemeral")
      slack.ephemeral.push({ ...args, shown: shownText(JSON.parse(args.blocks)) });
    if (result.ok && method === "chat.postMessage") {
      // A message under another name comes back with no user.
      const author = args.username ? { subtype: "bot_message", user: undefined } : {};
      void slack.emit({ ...result.message, ...author, bot_id: BOT_ID, channel: result.channel });
    }
    return result;
  }

  /** Sends an event or a click again and again, as Slack does, and resolves when it has been acknowledged. */
  async function deliver(payload) {
    while (!isOver && !slack.losesEvents) {
      if (await (slack.requestUrl ? byRequest(payload) : bySocket(payload))) return;
      await sleep(50);
    }
  }

  async function byRequest(payload) {
    const response = await fetch(slack.requestUrl, signedRequest(payload)).catch(() => undefined);
    return response?.status === 200;
  }

  function bySocket(payload) {
    const socket = [...sockets.clients].at(-1);
    const envelope_id = randomUUID();
    const type = payload.type === "block_actions" ? "interactive" : "events_api";
    return new Promise((resolve) => {
      if (!socket) return resolve(false);
      const lost = () => resolve(false);
      acks.set(envelope_id, (ack) => socket.off("close", lost) && resolve(ack));
      socket.setMaxListeners(0).once("close", lost).send(JSON.stringify({ type, envelope_id, payload }));
    });
  }

  function conversation(id, owner) {
    const as = (name) => clientOf(`xoxp-${name}`);
    const idOf = (name) => (name === "app" ? BOT : ids[name]);
    async function announce(message) {
      const event = { ...message, channel: id };
      const isMention = message.text.includes(`<@${BOT}>`) && !id.startsWith("D");
      await Promise.all([slack.emit(event), isMention && slack.emit({ ...event, type: "app_mention" })]);
      return message.ts;
    }
    const channel = {
      id,
      room: `slack:${id}`,
      async invite(name) {
        await owner.conversations.invite({ channel: id, users: idOf(name) });
        await slack.emit({ type: "member_joined_channel", channel: id, user: idOf(name) });
      },
      async remove(name) {
        await owner.conversations.kick({ channel: id, user: idOf(name) });
        await slack.emit({
          type: name === "app" ? "group_left" : "member_left_channel",
          channel: id,
          user: idOf(name),
        });
      },
      /** Posts as a user, with `@app` for a mention of the app, and returns the message's `ts`. */
      async say(name, text, more = {}) {
        const posted = await as(name).chat.postMessage({
          channel: id,
          text: text.replaceAll("@app", `<@${BOT}>`),
          ...more,
        });
        return announce(posted.message);
      },
      async share(name, text, filename, content) {
        const { upload_url, file_id } = await as(name).files.getUploadURLExternal({ filename, length: content.length });
        await fetch(upload_url, { method: "POST", body: content });
        const initial_comment = text.replaceAll("@app", `<@${BOT}>`);
        await as(name).files.completeUploadExternal({ files: [{ id: file_id }], channel_id: id, initial_comment });
        return announce(
          (await owner.conversations.history({ channel: id })).messages.find((it) => it.files?.[0].id === file_id),
        );
      },
      async edit(name, ts, text) {
        const { message } = await as(name).chat.update({ channel: id, ts, text: text.replaceAll("@app", `<@${BOT}>`) });
        await slack.emit({ type: "message", subtype: "message_changed", channel: id, message });
        if (message.text.includes(BOT)) await slack.emit({ ...message, type: "app_mention", channel: id });
      },
      async delete(name, ts) {
        await as(name).chat.delete({ channel: id, ts });
        await slack.emit({ type: "message", subtype: "message_deleted", channel: id, deleted_ts: ts });
      },
      /** The app's messages, threads included, oldest first. `shown` is what a reader sees of each. */
      async posts() {
        const { messages } = await owner.conversations.history({ channel: id, limit: 1000 });
        const all = [...messages];
        for (const { ts } of messages.filter((it) => it.reply_count))
          all.push(...(await owner.conversations.replies({ channel: id, ts })).messages.slice(1));
        return all
          .filter(({ user }) => user === BOT)
          .sort((a, b) => a.ts.localeCompare(b.ts))
          .map((it) => ({ ...it, shown: shownText(it.blocks), buttons: buttonsOf(it).map(({ text }) => text.text) }));
      },
      texts: async () => (await channel.posts()).map(({ shown }) => shown),
      /** The app's message that holds this text, once there is one. */
      shown: (text, timeout) =>
        eventually(async () => {
          const posts = await channel.posts();
          const found = posts.findLast(({ shown }) => shown.includes(text));
          if (!found)
            throw new Error(`No message says "${text}": ${JSON.stringify(posts.map((it) => it.shown.slice(0, 200)))}`);
          return found;
        }, timeout),
      download: async (file) =>
        (await fetch(file.url_private, { headers: { authorization: `Bearer ${TOKENS.botToken}` } })).text(),
      /** Returns the click's payload, which `deliver` can repeat. */
      async click(name, message, label) {
        const { action_id, value } = buttonsOf(message).find(({ text }) => text.text === label);
        const action_ts = ((performance.timeOrigin + performance.now()) / 1000).toFixed(6);
        const actions = [{ type: "button", action_id, value, action_ts }];
        const payload = { type: "block_actions", user: { id: ids[name] }, channel: { id }, message, actions };
        await deliver(payload);
        return payload;
      },
    };
    return channel;
  }

  return slack;
}

function buttonsOf({ blocks = [] }) {
  return blocks.flatMap(({ type, elements }) => (type === "actions" ? elements : []));
}

/** A request as the Events API makes it. */
export function signedRequest(payload, { secret = TOKENS.signingSecret, at = Date.now() } = {}) {
  const isClick = payload.type === "block_actions";
  const body = isClick ? `${new URLSearchParams({ payload: JSON.stringify(payload) })}` : JSON.stringify(payload);
  const seconds = Math.floor(at / 1000);
  const headers = {
    "content-type": isClick ? "application/x-www-form-urlencoded" : "application/json",
    "x-slack-request-timestamp": `${seconds}`,
    "x-slack-signature": `v0=${createHmac("sha256", secret).update(`v0:${seconds}:${body}`).digest("hex")}`,
  };
  return { method: "POST", headers, body };
}
