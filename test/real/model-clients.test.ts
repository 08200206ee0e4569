import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SIGNATURE } from "../fixtures/protocols/answers.ts";
import { PROTOCOLS, startWithEachProtocol, VECTOR } from "../fixtures/protocols/provider.ts";
import { pythonWith } from "../fixtures/python.ts";

const PROGRAM = fileURLToPath(new URL("model-clients.py", import.meta.url));

test("the official Python SDKs pass through each route and each translation, streamed and not", async () => {
  const python = pythonWith("model-clients", ["openai==3.77.0", "anthropic==2.25.0"]);
  const calls = ["Oslo", "Tromsø"].map((city) => ["weather", { city }]);
  const { server, token, requests } = await startWithEachProtocol(({ results }) =>
    results.length > 0 ? { text: results.join(", ") } : { thought: "Two places.", text: "Looking.", calls },
  );
  const env = { WARDROOM_URL: server.url, WARDROOM_TOKEN: token };
  const { stdout } = await promisify(execFile)(python, [PROGRAM], { env });
  expect(JSON.parse(stdout)).toEqual({
    turns: Array(18).fill(["cold in Oslo, cold in Tromsø", 15]),
    models: [PROTOCOLS.toSorted(), PROTOCOLS.toSorted()],
    vector: VECTOR,
    tokens: 42,
  });
  for (const { protocol, thoughts, signatures } of requests.filter(({ results }) => results.length > 0)) {
    expect([thoughts, signatures]).toEqual([["Two places."], protocol === "chat" ? [] : [SIGNATURE]]);
  }
});
