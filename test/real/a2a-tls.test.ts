import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startA2aAgent } from "../fixtures/a2a-agent.ts";
import { roomWith } from "../fixtures/a2a-room.ts";
import { scratch } from "../fixtures/wardroom.ts";

/** An authority, the certificates that it gave a server and a client, and one that it did not. */
function certificates() {
  const cwd = scratch();
  const issue = (name, more) => {
    const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    const command = `req -x509 ${key} -days 1 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`;
    execFileSync("openssl", command.trim().split(" "), { cwd, stdio: "pipe" });
  };
  issue("ca", "");
  issue("stranger", "");
  issue("server", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1");
  issue("client", "-CA ca.pem -CAkey ca.key");
  return (name) => join(cwd, name);
}

test("a client certificate and a private authority work, and a fault in either sends nothing", async () => {
  const path = certificates();
  const [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map((name) => readFileSync(path(name)));
  const listen = async (app) => {
    const server = createServer({ ca, cert, key, requestCert: true }, app).listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return `https://127.0.0.1:${server.address().port}`;
  };
  const peers = new Set();
  const before = (request, _, next) => {
    peers.add(request.socket.getPeerCertificate().subject.CN);
    next();
  };
  const agent = await startA2aAgent(undefined, { listen, before });
  const client = { cert: path("client.pem"), key: path("client.key") };
  const using = (tls) => ({ ...agent.config, tls });
  const { server, ada, ask, end } = await roomWith(using({ ca: "authority.pem", ...client }), {
    agents: {
      public: using(client),
      misled: using({ ca: path("stranger.pem"), ...client }),
      anonymous: using({ ca: path("ca.pem") }),
      unknown: using({ ca: path("ca.pem"), cert: path("stranger.pem"), key: path("stranger.key") }),
      mismatched: using({ ca: path("ca.pem"), ...client, key: path("stranger.key") }),
    },
  });
  for (const [name, reason] of Object.entries({
    research: "tls files could not be used",
    mismatched: "tls files could not be used",
    public: "No secure connection",
    misled: "No secure connection",
    anonymous: "client certificate",
    unknown: "client certificate",
  })) {
    const job = await end(await ada.ask("plans", `@${name} go`));
    expect(job).toMatchObject({ state: "failed", status: expect.stringContaining(reason) });
  }
  expect(agent.requests).toEqual([]);

  copyFileSync(path("ca.pem"), join(server.folder, "authority.pem"));
  expect((await ada.reply(await ask())).text).toBe("You said: @research go");
  expect([...peers]).toEqual(["client"]);
});
