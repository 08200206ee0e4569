import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { OPEN_READ, READ, startToolServer } from "../fixtures/tool-server.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

const textOf = (result) => result.content[0].text;

test("the real filesystem server runs with nothing installed globally, in the configuration's folder", async () => {
  const server = await startWardroom(
    { tools: { files: { command: ["mcp-server-filesystem", "./notes"] } } },
    { files: { "notes/a.txt": "alpha", "notes/long.txt": "x".repeat(120_000) }, env: { PATH: "/usr/bin:/bin" } },
  );
  const path = (name) => join(server.folder, "notes", name);
  expect(textOf(await server.operator.call("files_read_text_file", { path: path("a.txt") }))).toBe("alpha");
  await server.operator.call("files_write_file", { path: path("b.txt"), content: "beta" });
  expect(readFileSync(path("b.txt"), "utf8")).toBe("beta");

  const long = await server.operator.call("files_read_text_file", { path: path("long.txt") });
  expect(textOf(long)).toHaveLength(50_000);
  expect(long.structuredContent).toBeUndefined();
});

describe.each(["2025", "2026"])("a server of %s", (era) => {
  test("offers its tools, prompts and resources as capabilities", async () => {
    const crm = await startToolServer(
      { find: { annotations: READ, run: ({ id }) => `Customer ${id}` } },
      {
        era,
        prompts: { greet: { arguments: [{ name: "who", required: true }], run: ({ who }) => `Hello ${who}` } },
        resources: { "crm://café": { run: () => "Rules" } },
      },
    );
    const { operator } = await startWardroom({ tools: { crm: { url: crm.url } } });
    expect(await operator.call("crm_find", { id: 7 })).toMatchObject({
      content: [{ type: "text", text: "Customer 7" }],
    });
    expect((await operator.call("crm_prompt_greet", { who: "ada" })).messages[0].content.text).toBe("Hello ada");
    expect((await operator.attempt("crm_prompt_greet", {})).status).toBe(400);
    expect((await operator.call("crm_resources", { uri: "crm://café" })).contents[0].text).toBe("Rules");
    expect(crm.requests.at(-1).headers["mcp-protocol-version"]).toMatch(era);
  });

  test("reports progress, and hears of a cancellation", async () => {
    let cancelled = false;
    const run = async (_, { signal, progress }) => {
      await progress({ progress: 1, total: 2, message: "Halfway" });
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      cancelled = true;
    };
    const crm = await startToolServer({ slow: { run } }, { era });
    const { core } = await startWardroom({ tools: { crm: { url: crm.url } } });
    const [stop, reports] = [new AbortController(), []];
    const caller = { principal: await core.identity.principal("operator"), via: "operator" };
    const progress = (report) => reports.push(report) && stop.abort();
    await expect(core.gate.call(caller, "crm_slow", {}, { signal: stop.signal, progress })).rejects.toMatchObject({
      inDoubt: true,
    });
    expect(reports).toEqual([{ progress: 1, total: 2, message: "Halfway" }]);
    await eventually(() => expect(cancelled).toBe(true));
  });

  test("has its own error returned as an error result", async () => {
    const crm = await startToolServer({ fail: { run: () => Promise.reject(new Error("No such customer")) } }, { era });
    const { operator } = await startWardroom({ tools: { crm: { url: crm.url } } });
    expect(await operator.call("crm_fail")).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("No such customer") }],
    });
  });
});

test("a tool is an open-world write unless its annotations or the configuration say otherwise", async () => {
  const { url } = await startToolServer({ plain: {}, get: { annotations: READ }, fetch: { annotations: OPEN_READ } });
  const server = await startWardroom({
    tools: { a: { url }, b: { url, reads: ["*"], writes: ["get"], openWorld: false, trusted: true } },
  });
  await server.operator.request("/rpc");
  const traits = (name) => {
    const { effect, openWorld, source } = server.core.catalog.get(name);
    return [effect, openWorld, source];
  };
  expect(["a_plain", "a_get", "a_fetch", "b_plain", "b_get"].map(traits)).toEqual([
    ["write", true, "a"],
    ["read", false, "a"],
    ["read", true, "a"],
    ["read", false, undefined],
    ["write", false, undefined],
  ]);
});
