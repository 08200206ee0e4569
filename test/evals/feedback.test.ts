import { expect, test } from "vitest";
import { refusal, startStage } from "./stage.ts";

test("ratings are counted for the owners, who read the comments whose replies they may read", {
  tags: ["V1"],
}, async () => {
  const { server, ada, bob, olga, root, room, privateRoom, answered, stored } = await startStage();
  const gathered = (more) => olga.call("agents_feedback", { agent: "scribe", ...more });
  const replyIn = async (name) => {
    const job = await answered(ada, name, "How much leave?");
    return { job, place: { room: name, id: (await ada.reply(job)).id } };
  };
  const { job, place } = await replyIn(await room());
  await bob.call("rooms_rate", { ...place, rating: "down" });
  await bob.call("rooms_rate", { ...place, rating: "up" });
  await ada.call("rooms_rate", { ...place, rating: "down", comment: "It is 25 zebras." });
  const text = { from: "ada", comment: "It is 25 zebras.", request: "@scribe How much leave?", reply: "Be brief." };
  expect(await gathered({ rating: "down" })).toMatchObject({
    ...{ up: 1, down: 1 },
    feedback: [{ rating: "down", text: { ...text, room: place.room, transcript: job } }],
  });
  expect((await bob.call("rooms_ratings", { room: place.room })).ratings).toMatchObject([
    { id: place.id, rating: "up" },
  ]);
  expect(JSON.stringify(await server.sql("select * from copy_parts"))).not.toContain("zebra");
  const { next } = await gathered({ limit: 1 });
  expect((await gathered({ before: next })).feedback).toHaveLength(1);

  expect(await refusal(bob, "agents_feedback", { agent: "scribe" })).toMatch(/^403 Only scribe's owners/);
  expect(await refusal(root, "rooms_rate", { ...place, rating: "up" })).toMatch(/^404/);
  expect(await refusal(ada, "rooms_rate", { ...place, id: place.id - 1, rating: "up" })).toMatch(/^404 .* by an agent/);
  expect(await refusal(ada, "rooms_rate", { ...place, rating: "up", share: true })).toMatch(/^403 .*private room/);
  expect(await refusal(ada, "rooms_rate", { ...place, rating: "up", comment: "x".repeat(4001) })).toMatch(/^400/);
  const outside = await root.call("agents_feedback", { agent: "scribe" });
  expect(outside.feedback.map(Object.keys)).toEqual(Array(2).fill(["rating", "at"]));

  await bob.call("rooms_rate", { ...place, rating: null });
  expect(await gathered()).toMatchObject({ up: 0, down: 1 });
  await ada.call("rooms_delete", place);
  expect([(await gathered()).feedback, await stored()]).toEqual([[], 0]);

  const own = (await replyIn(await privateRoom(ada))).place;
  await ada.call("rooms_rate", { ...own, rating: "down", comment: text.comment });
  expect((await gathered()).feedback[0].text).toBeUndefined();
  await ada.call("rooms_rate", { ...own, rating: "down", comment: text.comment, share: true });
  await ada.call("rooms_forget", { room: own.room });
  expect((await gathered()).feedback[0].text).toEqual({ ...text, message: own.id });
});
