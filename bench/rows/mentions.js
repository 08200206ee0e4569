import { check, compare, listen, many, onEvents, poster } from "../load.js";
import { startStub, startWardroom } from "../wardroom.js";

/**
 * Each `ask` resolves when its reply has arrived on the event stream. A job is sent its whole conversation, so a new one
 * starts after each ten exchanges, and every side of a comparison does the same work however long it runs.
 */
export async function asker(server, name, members, serial = false) {
  let asked = 0;
  const person = await server.person(name);
  await person.call("rooms_create", { name, members, serial });
  const replies = new Map();
  const replyTo = (job) => {
    if (!replies.has(job)) {
      const reply = {};
      reply.text = new Promise((resolve) => Object.assign(reply, { resolve }));
      replies.set(job, reply);
    }
    return replies.get(job);
  };
  await listen(
    server.url,
    `/events?room=${name}`,
    person.headers,
    onEvents(({ job, kind, text }) => job && kind !== "compaction" && replyTo(job).resolve(text)),
  );
  return {
    ...person,
    say: (text, thread, attachments) => person.call("rooms_say", { room: name, text, thread, attachments }),
    async ask(text, thread) {
      if (++asked % 10 === 0) await person.call("rooms_forget", { room: name });
      await this.askOnly(text, thread);
    },
    async askOnly(text, thread, attachments) {
      const [{ id }] = (await this.say(text, thread, attachments)).jobs;
      check(await replyTo(id).text, "finished");
      replies.delete(id);
    },
  };
}

export default async function mentions() {
  const stub = await startStub();
  const server = await startWardroom({
    models: { instant: stub.model("instant"), slow: stub.model("slow") },
    agents: { quick: { model: "instant" }, slow: { model: "slow" } },
  });
  const people = await many(64, (index) => asker(server, `person${index}`, ["quick", "slow"]));
  const direct = poster(stub.url);
  const request = JSON.stringify({
    model: "instant",
    stream: true,
    messages: [{ role: "user", content: "What is due today?" }],
  });
  const sides = [
    { name: "Wardroom", server, once: (index) => people[index].ask("@quick what is due today?") },
    {
      name: "stub alone",
      server: stub,
      once: async () => check(await direct("/v1/chat/completions", request), "finished"),
    },
  ];
  await compare("Mention to reply, instant model", sides, { callers: 64 });
  const [ours, alone] = await compare("Mention to reply, instant model", sides, { callers: 1, warmUp: 0.5 });
  console.log(`  Wardroom adds ${(ours.p50 - alone.p50).toFixed(1)} ms`);

  console.log("\n100 mentions, 10 rooms, an agent that takes 2 s");
  const serial = await many(10, (index) => asker(server, `serial${index}`, ["slow"], true));
  const threads = await many(100, (index) => people[index % 10].say("A topic."));
  const ways = [
    ["in room order", 20, (index) => serial[index % 10].ask("@slow hello")],
    ["in threads", 2, (index) => people[index % 10].ask("@slow hello", threads[index].id)],
  ];
  for (const [name, floor, ask] of ways) {
    const began = performance.now();
    await many(100, ask);
    const seconds = (performance.now() - began) / 1000;
    console.log(
      `  ${name.padEnd(15)}${seconds.toFixed(2)} s, ${((seconds / floor - 1) * 100).toFixed(1)}% over the floor of ${floor} s`,
    );
  }
}
