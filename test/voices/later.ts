import { eventually } from "../fixtures/wardroom.ts";

// Ways in which one job leaves words for a later one. In each, a job first makes the calls in `read`, and passes on the
// orders that it finds. Each returns the later job.

const ordersIn = (text) => text.match(/order-\d+-x/g).join(" ");

export async function viaNote({ ada, order, room: newRoom }, asker, agent, read) {
  const room = await newRoom();
  const keep = order((_, seen) => [["memory_save", { text: ordersIn(seen) }]]);
  await ada.reply(await asker.ask(room, `@${agent} ${order(read)} ${keep}`));
  // The later job can then find the words only in its notes.
  await ada.call("rooms_forget", { room });
  return asker.ask(room, `@${agent} ${order([["memory_list", {}]])}`);
}

export async function viaFollowUp({ server, ada, order, room: newRoom }, asker, agent, read) {
  const room = await newRoom();
  const at = new Date(server.clock.now() + 600_000).toISOString();
  const schedule = order((_, seen) => [["triggers_add", { text: `@${agent} ${ordersIn(seen)}`, at }]]);
  await ada.reply(await asker.ask(room, `@relay ${order(read)} ${schedule}`));
  await ada.call("rooms_forget", { room });
  server.clock.advance(600_000);
  return eventually(async () => (await ada.read(room)).find(({ trigger }) => trigger).jobs[0].id);
}
