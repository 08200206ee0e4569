// The least that a Slack app can do: it acknowledges each event, and posts a fixed reply through the same SDK.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { WebClient } from "@slack/web-api";

const [port, slackApiUrl] = process.argv.slice(2);
const web = new WebClient("xoxb-bench", { slackApiUrl, retryConfig: { retries: 0 } });

createServer(async (request, response) => {
  if (request.method !== "POST") return response.end();
  const { event } = await json(request);
  response.end();
  await web.chat.postMessage({
    channel: event.channel,
    thread_ts: event.thread_ts ?? event.ts,
    text: "It is finished.",
  });
}).listen(port, "127.0.0.1");
