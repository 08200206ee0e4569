import { join } from "node:path";
import { Message, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { decodeJwt } from "jose";
import { expect, inject, onTestFinished, test } from "vitest";
import { openWardroom } from "../../src/app.ts";
import { startA2aAgent } from "../fixtures/a2a-agent.ts";
import { requestOf } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { latch, messageOf, replyOf, startDesk, stateOf, visitor } from "./desk.ts";

test("the official client sends, streams, gets and lists, and a repeated message id gives the first task", async () => {
  const { server, provider, tokens, acme } = await startDesk((body) => `Seen ${body.messages.length}.`);
  const fetchImpl = (url, init) =>
    fetch(url, { ...init, headers: { ...init.headers, authorization: `Bearer ${tokens.acme}` } });
  const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] });
  const client = await factory.createFromUrl(`${server.url}/a2a/desk/`);

  const message = messageOf("Where is order 7?");
  const task = await client.sendMessage({ message: Message.fromJSON(message) });
  expect(task.status.state).toBe(TaskState.TASK_STATE_COMPLETED);
  expect(task.artifacts[0].parts[0].content.value).toBe("Seen 2.");

  const events = [];
  for await (const { payload } of client.sendMessageStream({ message: Message.fromJSON(messageOf("And 8?")) }))
    events.push(payload);
  expect([events[0], ...events.slice(-2)].map(({ $case }) => $case)).toEqual([
    "task",
    "artifactUpdate",
    "statusUpdate",
  ]);
  expect(events.at(-1).value.status.state).toBe(TaskState.TASK_STATE_COMPLETED);
  await expect(client.getTask({ id: "job_none" })).rejects.toMatchObject({ name: "TaskNotFoundError" });
  await expect(client.resubscribeTask({ id: task.id }).next()).rejects.toThrow("has ended");

  await server.restart();
  expect((await acme.send("Other words.", { messageId: message.messageId })).id).toBe(task.id);
  expect(await acme.get(task.id)).toMatchObject({ history: [message], artifacts: [{ parts: [{ text: "Seen 2." }] }] });
  expect(await acme.call("GetTask", { id: task.id, historyLength: 0 })).not.toHaveProperty("history");
  expect(provider.requests).toHaveLength(2);

  const third = await acme.send("And its price?", { contextId: task.contextId });
  expect(replyOf(third)).toBe("Seen 4.");
  expect(JSON.stringify(provider.requests[2])).not.toContain("And 8?");

  const ids = async (params) => (await acme.call("ListTasks", params)).tasks.map(({ id }) => id);
  const page = await acme.call("ListTasks", { pageSize: 2 });
  expect(page).toMatchObject({ totalSize: 3, pageSize: 2, tasks: [{ id: third.id }, { id: events[0].value.id }] });
  expect(page.tasks[0]).not.toHaveProperty("artifacts");
  expect(await acme.call("ListTasks", { pageToken: page.nextPageToken, includeArtifacts: true })).toMatchObject({
    nextPageToken: "",
    tasks: [{ id: task.id, artifacts: [{}] }],
  });
  expect(await ids({ contextId: task.contextId, status: "TASK_STATE_COMPLETED" })).toEqual([third.id, task.id]);
  expect(await ids({ status: "TASK_STATE_WORKING" })).toEqual([]);
  expect(await ids({ statusTimestampAfter: third.status.timestamp })).toEqual([third.id]);
});

test("a request that A2A does not allow gets its own error, before any model call", async () => {
  const { server, settings, provider, acme } = await startDesk();
  const sending = (more) => ["SendMessage", { message: messageOf("Hi.", more) }];
  for (const [code, method, params, headers] of [
    [-32601, "Explode"],
    [-32601, "message/send", {}],
    [-32009, "GetTask", { id: "x" }, { "a2a-version": "2.0" }],
    [-32009, "tasks/get", { id: "x" }, { "a2a-version": "" }],
    [-32001, "GetTask", { id: "x" }, { "a2a-version": "1.0.1" }],
    [-32001, "CancelTask", { id: "x" }],
    [-32001, "SubscribeToTask", { id: "x" }],
    [-32001, ...sending({ taskId: "x" })],
    [-32003, "CreateTaskPushNotificationConfig", { taskId: "x", url: "http://127.0.0.1:1" }],
    [-32003, "ListTaskPushNotificationConfigs", { taskId: "x" }],
    [-32004, "GetExtendedAgentCard"],
    [-32602, "SendMessage", {}],
    [-32602, "GetTask", {}],
    [-32602, "GetTask", { id: "\0" }],
    [-32602, "GetTask", { id: "x", historyLength: -1 }],
    ...[
      { pageSize: 0 },
      { pageSize: 101 },
      { pageToken: "?" },
      { status: "ODD" },
      { statusTimestampAfter: "soon" },
    ].map((it) => [-32602, "ListTasks", it]),
    ...[[], [{}], [null], [{ text: 5 }], [{ text: " " }], [{ text: "\0" }], [{ raw: 5 }]].map((parts) => [
      -32602,
      ...sending({ parts }),
    ]),
    ...[{ raw: "not base64!" }, { text: "Hi.", data: {} }].map((part) => [-32602, ...sending({ parts: [part] })]),
    [-32602, "SendMessage", { message: messageOf("Hi."), configuration: { returnImmediately: "false" } }],
    [-32602, ...sending({ messageId: {} })],
    [-32005, ...sending({ parts: [{ text: "Read it." }, { raw: "AAEC", mediaType: "audio/mpeg" }] })],
    [-32602, ...sending({ role: "ROLE_AGENT" })],
    [-32602, ...sending({ messageId: "" })],
    ...[-1, 0, 1.5, "100", null, 1e15].map((maxTokens) => [-32602, ...sending({ metadata: { maxTokens } })]),
  ]) {
    const answer = await acme.attempt(method, params, headers);
    expect(answer, JSON.stringify([method, params])).toMatchObject({ status: 200, id: 7, error: { code } });
  }
  for (const [body, code] of Object.entries({
    "{": -32700,
    "[]": -32600,
    null: -32600,
    '{"method":"GetTask"}': -32600,
  }))
    expect(await (await acme.post(body)).json()).toMatchObject({ id: null, error: { code } });
  expect(await acme.trySend("x".repeat(300_000))).toMatchObject({ status: 413, id: 7 });
  expect(provider.requests).toEqual([]);

  const parts = [{ raw: btoa("7,late"), mediaType: "Text/CSV; charset=utf-8" }, { data: { order: 8 } }];
  const { id } = await acme.send("", { parts });
  expect(JSON.stringify(provider.requests)).toMatch(/7,late.*order/);
  expect((await acme.attempt("CancelTask", { id })).error.code).toBe(-32002);
  expect((await acme.trySend("More.", { taskId: id })).error.code).toBe(-32004);

  await server.configure({ ...settings, publishing: { legacy: true } });
  const message = { kind: "message", messageId: "old", role: "user", parts: [{ kind: "text", text: "Hi." }] };
  const old = await acme.attempt("message/send", { message, configuration: { blocking: true } }, { "a2a-version": "" });
  expect(old.result).toMatchObject({ kind: "task", status: { state: "completed" } });
  const vast = { ...message, parts: [{ kind: "file", file: { bytes: { length: 1000 } } }] };
  expect((await acme.attempt("message/send", { message: vast }, { "a2a-version": "" })).error.code).toBe(-32602);
  expect((await acme.attempt("tasks/get", { id: "x" }, { "a2a-version": "0.3" })).error.code).toBe(-32001);
});

test("a request is taken at its limits and refused past them", async () => {
  const { acme } = await startDesk(undefined, { publishing: { highestMaxTokens: 50_000 } });
  const outcomes = (past) =>
    Promise.all([
      acme.trySend("", { parts: Array(32 + past).fill({ data: {} }) }),
      acme.trySend("x".repeat(256 * 1024 + past)),
      acme.trySend("Hi.", { messageId: "é".repeat(200 + past) }),
      acme.trySend("Hi.", { contextId: "é".repeat(200 + past) }),
      acme.trySend("Hi.", { metadata: { maxTokens: 50_000 + past } }),
      acme.attempt("ListTasks", { pageSize: 100 + past }),
    ]).then((answers) => answers.map(({ error }) => error?.message));
  expect(await outcomes(0)).toEqual(Array(6).fill(undefined));
  const limits = ["32 files", "256 KiB", "1 to 200", "1 to 200", "1 to 50000", "1 to 100"];
  expect(await outcomes(1)).toEqual(limits.map((words) => expect.stringContaining(words)));
});

test("a partner's files count towards what it may store in a day", async () => {
  const { acme } = await startDesk(undefined, { desk: { model: undefined }, limits: { storedMegabytesPerDay: 1 } });
  const parts = [{ raw: Buffer.alloc(700_000).toString("base64") }];
  await acme.start("", { parts });
  await expect(acme.start("", { parts })).rejects.toThrow("storedMegabytesPerDay");
});

test("a task that is cancelled during a model call runs no tool, makes no further call and stays cancelled", async () => {
  const turn = latch();
  const { server, provider, acme } = await startDesk(() => turn.opened);
  const { id } = await acme.start("Go.");
  await eventually(() => expect(provider.requests).toHaveLength(1));
  expect(stateOf(await acme.call("CancelTask", { id }))).toBe("CANCELED");
  turn.open([["rooms_say", { room: "acme~desk", text: "Too late." }]]);
  await eventually(async () => expect(await server.sql("select 1 from usage where state = 'held'")).toEqual([]));

  expect(stateOf(await acme.call("CancelTask", { id }))).toBe("CANCELED");
  expect((await server.operator.call("jobs_receipt", { id })).calls).toEqual([]);
  expect(JSON.stringify(await server.operator.read("acme~desk"))).not.toContain("Too late.");
  expect(provider.requests).toHaveLength(1);
});

test("a task outlives a dropped stream, and a new subscription sees it finish and closes", async () => {
  const turn = latch();
  const { server, provider, acme, tokens } = await startDesk(() => turn.opened, { publishing: { openRequests: 2 } });
  const first = await acme.stream("SendStreamingMessage", { message: messageOf("Go.") });
  const { id } = first.events[0].task;
  await eventually(() => expect(provider.requests).toHaveLength(1));
  const other = await acme.stream("SubscribeToTask", { id });
  expect((await acme.attempt("GetTask", { id })).status).toBe(429);
  first.drop();
  await eventually(() => acme.get(id));

  // Where there can be replicas, it subscribes at one that does not run the job.
  const place = { config: join(server.folder, "wardroom.yaml"), data: server.data, log: { write() {} } };
  const replica = inject("store") === "postgres" && (await openWardroom(place));
  if (replica) onTestFinished(replica.close);
  const there = replica ? visitor({ url: await replica.serve() }, tokens.acme) : acme;
  const second = await there.stream("SubscribeToTask", { id });
  turn.open("Here it is.");
  await Promise.all([second.ended, other.ended]);
  expect(second.events).toMatchObject([
    { task: { id, status: { state: "TASK_STATE_WORKING" } } },
    { artifactUpdate: { artifact: { parts: [{ text: "Here it is." }] } } },
    { statusUpdate: { status: { state: "TASK_STATE_COMPLETED" }, metadata: { usageReceipt: expect.any(String) } } },
  ]);
  expect(other.events).toHaveLength(3);
});

test("an agent's question pauses the task, and the answer continues it, files included", async () => {
  const remote = await startA2aAgent((turn) =>
    turn.resumed ? [{ text: `Rain in ${turn.text}.` }, ...turn.message.parts.slice(1)] : turn.ask("Which city?"),
  );
  const { server, acme } = await startDesk(undefined, { desk: { model: undefined, ...remote.config } });
  const asked = await acme.send("The weather?");
  expect(asked.status).toMatchObject({
    state: "TASK_STATE_INPUT_REQUIRED",
    message: { parts: [{ text: "Which city?" }] },
  });
  expect((await acme.call("ListTasks", { status: "TASK_STATE_INPUT_REQUIRED" })).totalSize).toBe(1);
  await server.restart();

  expect((await acme.trySend("Oslo", { taskId: asked.id, contextId: "other" })).error.code).toBe(-32602);
  const file = { raw: "AAEC/w==", filename: "map.bin", mediaType: "application/octet-stream" };
  const answer = { messageId: "answer", taskId: asked.id, parts: [{ text: "Oslo" }, file] };
  const done = await acme.send("", answer);
  expect(done).toMatchObject({ id: asked.id, contextId: asked.contextId });
  expect(done.artifacts[0].parts).toEqual([{ text: "Rain in Oslo." }, file]);
  expect((await acme.send("", answer)).id).toBe(asked.id);
  expect(remote.sends).toHaveLength(2);
  const { history } = await acme.get(asked.id);
  expect(history.map(({ role, parts }) => `${role} ${parts[0].text}`)).toEqual([
    "ROLE_USER The weather?",
    "ROLE_AGENT Which city?",
    "ROLE_USER Oslo",
  ]);
});

test("local people and agents ask a published agent if they are among its askers, and no other", {
  tags: ["P2"],
}, async () => {
  const { server, acme, tokens } = await startDesk((body) => requestOf(body).slice(-5), {
    desk: { askers: ["ada", "laptop"] },
    acme: { agents: ["desk", "inner"] },
    agents: { laptop: {}, inner: { model: "main" }, other: { model: "main", publish: true } },
  });
  const [ada, bob, laptop] = [await server.person("ada"), await server.person("bob"), await server.token("laptop")];
  const task = await visitor(server, ada.token).send("Hello");
  expect(replyOf(task)).toBe("Hello");
  expect(replyOf(await visitor(server, laptop.token).send("Again"))).toBe("Again");
  expect((await ada.call("jobs_receipt", { id: task.id })).asker).toBe("ada");
  expect((await acme.attempt("GetTask", { id: task.id })).error.code).toBe(-32001);

  for (const [status, token, agent] of [
    [401, undefined, "desk"],
    [401, "wr_wrong", "desk"],
    [403, bob.token, "desk"],
    [403, tokens.acme, "other"],
    [404, tokens.acme, "inner"],
    [404, ada.token, "inner"],
    [404, ada.token, "constructor"],
  ]) {
    const stranger = visitor(server, token, agent);
    expect((await stranger.trySend("Hi.")).status).toBe(status);
    expect((await stranger.attempt("GetExtendedAgentCard", {}, { "a2a-version": "" })).status).toBe(status);
  }
  await eventually(async () =>
    expect(await server.sql("select 1 from audit where actor = 'bob' and outcome = 'denied'")).toHaveLength(2),
  );
  expect((await fetch(`${server.url}/a2a/inner/.well-known/agent-card.json`)).status).toBe(404);
});

test("a standing agent can be published, its task waits across a stop, and a job's token starts no task", async () => {
  const { server, acme } = await startDesk(undefined, {
    desk: { model: undefined },
    agents: { other: { model: "main", publish: true, askers: ["desk"] } },
  });
  const stream = await acme.stream("SendStreamingMessage", { message: messageOf("Anyone there?") });
  const { id } = stream.events[0].task;
  await server.restart();
  await stream.ended;
  expect(stream.events.at(-1).error.message).toContain(`task ${id} goes on`);

  const [{ room, token }] = (await (await server.token("desk")).call("rooms_wait")).mentions;
  expect((await visitor(server, token, "other").trySend("Hi.")).status).toBe(403);
  await server.as(token).call("rooms_say", { room, text: "Yes." });
  const task = await acme.taskIn(id, "COMPLETED");
  expect(replyOf(task)).toBe("Yes.");
  expect(decodeJwt(task.metadata.usageReceipt).accuracy).toBe("unknown");
});

test("a body of another content type gets A2A's own error, and starts nothing", async () => {
  const { acme, provider } = await startDesk();
  const send = (type) => acme.attempt("SendMessage", { message: messageOf("Hello") }, { "content-type": type });
  expect(await send("text/plain")).toMatchObject({ status: 200, error: { code: -32005 } });
  expect(provider.requests).toEqual([]);
  for (const type of ["Application/JSON; charset=utf-8", "application/a2a+json", "application/x-www-form-urlencoded"])
    expect((await send(type)).error, type).toBeUndefined();
});

test("a card's ETag holds until the card or its keys change", async () => {
  const { server, settings } = await startDesk();
  const get = (etag = '"none"') =>
    fetch(`${server.url}/a2a/desk/.well-known/agent-card.json`, { headers: { "if-none-match": etag } });
  const first = (await get()).headers.get("etag");
  expect((await get(`"other", ${first}`)).status).toBe(304);
  await server.configure({ ...settings, agents: { desk: { ...settings.agents.desk, description: "Helps." } } });
  const second = await get(first);
  expect([second.status, (await second.json()).description]).toEqual([200, "Helps."]);
  await server.operator.call("keys_rotate");
  expect((await get(second.headers.get("etag"))).status).toBe(200);
});
