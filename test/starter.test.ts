import { expect, test } from "vitest";
import { playScript } from "../src/models/scripts.ts";
import { manualCapability } from "../src/starter/manual.ts";

const manual = manualCapability();

test.each([
  ["how do approvals work?", "Approvals"],
  ["what is Wardroom?", "Wardroom"],
  ["how do I install it?", "Install and start"],
  ["how do I add an agent?", "Add an agent"],
  ["how do I add a person?", "Add a person"],
  ["how do I connect a model?", "Connect a model"],
  ["can I use PostgreSQL?", "Use PostgreSQL"],
  ["how do I create a room?", "Create a room and invite people"],
])("the manual answers %j from %j", (query, heading) => {
  expect(manual.run({ query }).results[0].heading).toBe(heading);
});

test.each([
  ["hey @notes remember that the launch is on Friday", "the launch is on Friday"],
  ["@notes please save a note: buy milk", "buy milk"],
  ["@notes hello", undefined],
  ["@notes thanks!", undefined],
  ["@notes tell me my notes", undefined],
  ["@notes do you remember when the launch is?", undefined],
  ["@notes delete all notes", undefined],
])("for %j the notes script offers to save %j", (content, note) => {
  const tools = ["notes_write_file", "notes_list_directory"].map((name) => ({ function: { name } }));
  const messages = [
    { role: "user", content },
    { role: "tool", content: "" },
  ];
  const [call] = playScript({ messages, tools }).tool_calls ?? [];
  expect(call && JSON.parse(call.function.arguments).content).toBe(note);
});
