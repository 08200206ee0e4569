import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { compare, poster } from "../load.js";
import { atEnd, freePort, launch } from "../processes.js";
import { here, startStub, startWardroom } from "../wardroom.js";

const SECRET = "bench-signing-secret";
const [BOT, ADA, CHANNEL] = ["UWARDROOM", "UADA", "CBENCH"];
/** How many requests are under way at once. Slack sends each event in a request of its own. */
const CALLERS = 64;

const RESPONSES = {
  "auth.test": { user_id: BOT, bot_id: "BWARDROOM", team_id: "TBENCH" },
  "users.list": { members: [{ id: ADA, team_id: "TBENCH", profile: { email: "ada@example.org" } }] },
  "conversations.info": { channel: { id: CHANNEL, name: "bench", is_private: true } },
  "conversations.members": { members: [BOT, ADA] },
};

let messages = 0;
const newTs = () => `${Math.floor(Date.now() / 1000)}.${String(messages++).padStart(9, "0")}`;

/** A Web API that answers at once, so that what is left of a mention's time is the app's own. */
async function startWebApi() {
  const replies = new Map();
  const server = createServer(async (request, response) => {
    const method = request.url.slice("/api/".length);
    const args = new URLSearchParams(await text(request));
    response.end(JSON.stringify({ ok: true, ts: newTs(), ...RESPONSES[method] }));
    if (args.get("text")?.includes("finished")) replies.get(args.get("thread_ts"))?.();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  atEnd(() => server.close());
  return {
    url: `http://127.0.0.1:${server.address().port}/api/`,
    replyTo: (ts) => new Promise((resolve) => replies.set(ts, resolve)).finally(() => replies.delete(ts)),
  };
}

/** Returns the function that sends a signed event, and resolves when it is acknowledged. */
function eventsTo({ url }) {
  const post = poster(url);
  return (text, place) => {
    const event = { type: "message", channel: CHANNEL, user: ADA, text, ts: newTs(), ...place };
    const body = JSON.stringify({ type: "event_callback", event });
    const seconds = `${Math.floor(Date.now() / 1000)}`;
    const signature = `v0=${createHmac("sha256", SECRET).update(`v0:${seconds}:${body}`).digest("hex")}`;
    return post("/slack/events", body, { "x-slack-request-timestamp": seconds, "x-slack-signature": signature });
  };
}

export default async function slack() {
  const [stub, api, port] = [await startStub(), await startWebApi(), await freePort()];
  const server = await startWardroom({
    models: { instant: stub.model("instant") },
    agents: { quick: { model: "instant" } },
    slack: { botToken: "xoxb-bench", signingSecret: SECRET, apiUrl: api.url },
  });
  await server.operator.call("users_add", { name: "ada", email: "ada@example.org" });
  const echo = await launch(port, [process.execPath, here("slack-echo.js"), port, api.url]);
  const apps = [
    { name: "Wardroom", server, send: eventsTo(server) },
    { name: "bare echo", server: echo, send: eventsTo(echo) },
  ];
  /** `field` is `thread_ts` for a mention in a thread of its own, and `ts` for one in the channel. */
  function mention({ send }, field) {
    const root = newTs();
    return Promise.all([api.replyTo(root), send(`<@${BOT}> what is due today?`, { [field]: root })]);
  }

  // In the channel, a job also reads its asker's earlier exchange with the agent, which soon is as long as fits.
  for (const [field, where] of Object.entries({ thread_ts: "in a new thread", ts: "in a long conversation" })) {
    const sides = apps.map((app) => ({ ...app, once: () => mention(app, field) }));
    const work = `Slack: mention to posted reply ${where}, instant Web API and model`;
    const [whole, bare] = await compare(work, sides, { callers: 1 });
    console.log(`  A mention adds ${(whole.p50 - bare.p50).toFixed(1)} ms to Slack's own time`);
  }

  // A channel's events are handled in order, so the reply to a last mention shows that all before it are in the room.
  const [wardroom] = apps;
  const chatter = () => wardroom.send("The review moved to Thursday, so the draft is due tomorrow.");
  const side = { ...wardroom, once: chatter, settle: () => mention(wardroom, "thread_ts") };
  await compare("Slack: events acknowledged and stored as messages", [side], { callers: CALLERS });
}
