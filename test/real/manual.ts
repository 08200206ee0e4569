// What manual.test.ts must be told about the pages. In each list, a block or a line is named by words that it holds.

import { generateKeyPairSync } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ageAndSops } from "../fixtures/age.ts";
import { run } from "../fixtures/checkout.ts";
import { clientOf } from "../fixtures/client.ts";
import { blocks } from "../fixtures/pages.ts";
import { freePort } from "../fixtures/ports.js";
import { startPostgres } from "../fixtures/postgres.ts";
import { requestOf, turns } from "../fixtures/provider.ts";
import { prepareSynapse } from "../fixtures/synapse.ts";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { eventually, onPostgres } from "../fixtures/wardroom.ts";
import { expenses } from "../workspace/workbook.js";

const [DOCKER, CLUSTER] = ["It needs a Docker daemon.", "It needs a Kubernetes cluster."];

/** Blocks that are not run here, and why. Their `wardroom` commands are still checked. */
export const notRun = {
  "README.md": { "npm start": "install.test.ts runs it in a fresh clone." },
  "docs/tutorial.md": { "npm start": "install.test.ts runs it in a fresh clone." },
  "CONTRIBUTING.md": {
    "defineCapability(": "It is a file to add to the source.",
    "kudos add up": "It tests that file.",
    "git push": "It publishes a release.",
    "-t drill": "It runs tests that CI runs anyway.",
    "test/real/deploy": "It runs tests that CI runs anyway.",
  },
  "docs/guides/builders/connect-a-model.md": { "ollama serve": "It starts other programs, which never end." },
  "docs/guides/builders/add-knowledge.md": { "rclone sync": "It needs a remote. rclone.test.ts runs it against one." },
  "docs/guides/operators/deploy.md": {
    "docker build": DOCKER,
    "systemctl enable": "It changes the machine, and needs systemd to be running.",
    "cd deploy/compose": DOCKER,
    "docker compose down": DOCKER,
    "kubectl create namespace": CLUSTER,
    "kubectl apply": CLUSTER,
    "helm upgrade --install": CLUSTER,
    "wardroom backup -": CLUSTER,
    "maintenance=true": CLUSTER,
    "postgres://... wardroom db migrate": "It needs older servers. rolling-upgrade.test.ts runs it beside them.",
    "cosign verify": "It needs a published release.",
  },
  "docs/guides/operators/connect-matrix.md": {
    "sudo install": "It changes the machine's Synapse.",
    "matrix federate": "It needs a partner's homeserver. matrix-federation.test.ts runs the command between two.",
    "pip install": "It changes the machine's Synapse.",
  },
  "docs/guides/builders/embed-in-your-app.md": { 'step("reference"': "It is one line of a handler." },
  "docs/guides/operators/publish-to-partners.md": { verifyAgentCardSignature: "It uses the A2A SDK alone." },
  "docs/guides/operators/send-email.md": {
    "user add dee": "It needs a mail server. email.test.ts invites through one.",
  },
  "docs/performance.md": { "npm run bench": "It is the benchmark." },
  "docs/guides/users/get-notifications.md": {
    "ntfy user add": "It is for ntfy's machine. fixtures/ntfy.ts runs the same commands.",
  },
  "docs/concepts/model-translation.md": { "claude --model": "It needs Claude Code, which test/slow runs." },
  "examples/sops/README.md": { "sops encrypt": "backup.test.ts runs it.", "sops set": "backup.test.ts runs it." },
};

/** Parts of a program, which are type-checked below these lines. */
export const typed = {
  "docs/guides/builders/embed-in-your-app.md": {
    surface_pass: `import { createWardroom } from "wardroom";
      const wardroom = await createWardroom({});
      declare const app;`,
    "createSurface(": `import { createSurface, SurfaceProvider } from "wardroom/surface";
      declare const root, App;`,
    "useSurfaceState(": `import { useState } from "react";
      import { useBinding, useCapability, useSurfaceState } from "wardroom/surface";
      import { z } from "zod";`,
  },
};

/** YAML that is another program's. */
export const foreignYaml = {
  "docs/guides/builders/improve-an-agent.md": {
    "checks:": "It is a file of test cases, which the page's commands run.",
  },
  "docs/guides/builders/webhook-recipes.md": { webhook_configs: "It is Alertmanager's. alertmanager.test.ts runs it." },
  "docs/guides/operators/deploy.md": { "egress:": "Helm", "modelServer:": "Helm" },
  "docs/guides/operators/connect-matrix.md": {
    "modules:": "Synapse",
    app_service_config_files: "Synapse",
    include_content: "Synapse",
  },
  "docs/guides/operators/monitor-the-server.md": { scrape_configs: "Prometheus" },
};

const matrix = { homeserver: "https://example.org", serverName: "example.org", asToken: "${AS}", hsToken: "${HS}" };

/** Configuration that belongs `under` some keys, or needs other settings `beside` it. */
export const fragments = {
  "docs/tutorial.md": { "hr:": { under: ["agents"] } },
  "docs/guides/operators/set-budgets.md": {
    "price:": {
      under: ["models", "main"],
      beside: { models: { main: { provider: "openai", model: "m", apiKey: "${KEY}" } } },
    },
  },
  "docs/guides/builders/bring-your-own-agent.md": {
    ANTHROPIC_BASE_URL: {
      under: ["agents", "coder"],
      beside: { agents: { coder: { acp: ["coder"], askers: ["ada"] } } },
    },
  },
  "docs/guides/operators/connect-matrix.md": {
    "federation:": { beside: { matrix } },
    "bridges:": { beside: { matrix } },
  },
  "docs/guides/operators/publish-to-partners.md": {
    "certificates:": { beside: { agents: { desk: { model: "main", publish: true } } } },
  },
  "docs/concepts/matrix.md": { "bridges:": { beside: { matrix } } },
};

/** Variables whose value has a form. */
export const VARIABLES = {
  DATABASE_URL: "postgres://wardroom@db.example.org/wardroom",
  DIRECT_DATABASE_URL: "postgres://wardroom@primary.example.org/wardroom",
  SMTP_URL: "smtp://mail.example.org",
  ACME_FINGERPRINT: Array(32).fill("AB").join(":"),
  LEDGER_CARD_KEY: JSON.stringify(
    generateKeyPairSync("ec", { namedCurve: "P-256" }).publicKey.export({ format: "jwk" }),
  ),
};

const PDF = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 40>> stream
BT /F 12 Tf 9 9 Td (Band 3 pays 9) Tj ET
endstream endobj
trailer <</Root 1 0 R>>`;

/** Adds ada, in these rooms with these agents. */
const ada =
  (rooms = {}) =>
  async (scene) => {
    scene.ada = await scene.server.person("ada");
    for (const [name, members] of Object.entries(rooms)) await scene.ada.call("rooms_create", { name, members });
    await scene.terminal.run(`TOKEN=${scene.ada.token}`);
  };

const serves = (line, { terminal }) => terminal.start(line, /is ready at/);

/** Saves a block as a file, and starts it. */
function program(command, text, { server, terminal }) {
  writeFileSync(join(server.folder, command.split(" ").at(-1)), text);
  return terminal.start(command);
}

/** Signs in as an example's reader would, and says what its README says to say. */
async function asked({ server, listen }, name) {
  const folder = `examples/${name}`;
  const place = ["--config", `${folder}/wardroom.yaml`, "--data", `${folder}/.wardroom`];
  const token = (await server.cli("token", "create", "ada", ...place)).stdout.trim();
  const [, text] = /^> (@.+)/m.exec(readFileSync(join(server.folder, folder, "README.md"), "utf8"));
  const ada = clientOf({ url: `http://${listen}` }, token);
  return (await ada.reply(await ada.ask("general", text))).text;
}

/** An example that is served from its folder, on the model that `init` finds. `agent` starts its own program. */
const example = (name, agent, reply = "Done.") => ({
  async setUp({ server, terminal, listen }) {
    appendFileSync(join(server.folder, "examples", name, "wardroom.yaml"), `listen: ${listen}\n`);
    await terminal.run(`export WARDROOM_URL=http://${listen}`);
  },
  lines: {
    "bin.js serve": serves,
    [agent ?? "bin.js serve"]: async (line, scene) => {
      await (agent ? scene.terminal.start(line) : serves(line, scene));
      expect(await asked(scene, name)).toContain(reply);
    },
  },
});

async function postgres({ swaps }) {
  const server = await startPostgres();
  onTestFinished(server.remove);
  swaps["db.example.org"] = new URL(server.url).host;
  return server.url;
}

/**
 * What a page takes for granted. Its server has the agent scribe, these `settings` and `files`, and the page's
 * configuration, or the first so many `configurations`. `before` comes before the server, and `setUp` after it.
 * Both may add `swaps` for the page's placeholders. `lines` runs a line that needs help, or a block in another language.
 */
export const stages = {
  "docs/guides/builders/webhook-recipes.md": { setUp: ada() },
  "docs/guides/builders/give-a-workspace.md": {
    // The model runs the command that it is sent in backticks.
    model: (body) => turns([["workspace_run", { command: requestOf(body).split("`")[1] }]], "Done.")(body),
    setUp: ada({ plans: ["analyst"] }),
    lines: {
      async "xan groupby"(command, { ada }) {
        const data = expenses(100).toString("base64");
        const { id } = await ada.call("attachments_add", { room: "plans", name: "expenses.xlsx", data });
        const reply = await ada.reply(await ada.ask("plans", `@analyst \`${command}\``, { attachments: [id] }));
        expect(reply.attachments.filter(({ size }) => size > 0).map(({ name }) => name)).toEqual([
          "teams.svg",
          "totals.csv",
        ]);
      },
    },
  },
  "docs/guides/builders/add-skills.md": {
    files: { "skills/release-notes/SKILL.md": "---\ndescription: To be replaced.\n---\n" },
    setUp: ada({ plans: ["scribe"] }),
    lines: {
      async "name: release-notes"(text, { server, ada, provider }) {
        writeFileSync(join(server.folder, "skills/release-notes/SKILL.md"), text);
        await ada.reply(await ada.ask("plans", "@scribe hello"));
        expect(provider.requests.at(-1).messages[0].content).toContain("release-notes: Writes release notes");
      },
    },
  },
  "docs/guides/builders/improve-an-agent.md": {
    files: { "cases.yaml": blocks.find(({ text }) => text.includes("costsUnderUsd:")).text },
    model: ({ messages }) =>
      messages.at(-1).role === "tool" ? messages.at(-1).content : [["knowledge_search", { query: "leave" }]],
    settings: { agents: { hr: { model: "main", allow: ["knowledge_search"] } } },
    lines: { "git worktree": (_, { terminal }) => terminal.run("mkdir before && cp wardroom.yaml before/") },
  },
  "docs/guides/operators/manage-people.md": {
    settings: { tools: { crm: { url: "https://crm.example.org" } } },
    before: async ({ swaps }) => (swaps["https://crm.example.org"] = (await startToolServer({ refund: {} })).url),
    configurations: 1,
    async setUp({ server }) {
      await server.operator.call("rooms_create", { name: "general" });
      await server.person("bob");
    },
  },
  "docs/guides/builders/call-the-api.md": {
    settings: { agents: { docs: { model: "main" } } },
    files: { Makefile: "all:\n\t@echo built\n" },
    setUp: ada({ general: ["docs"], plans: ["scribe"] }),
    lines: {
      "wardroom tail": (line, { terminal }) => terminal.start(line, /built/),
      async createClient(text, scene) {
        await program("node page.mjs", `const token = "${scene.ada.token}";\n${text}`, scene);
        await eventually(async () => {
          await scene.ada.call("rooms_say", { room: "general", text: "Anyone?" });
          await expect.poll(() => scene.terminal.output).toContain("ada Anyone?");
        }, 60_000);
      },
    },
  },
  "docs/concepts/audit-log.md": {
    async setUp(scene) {
      await ada({ plans: ["scribe"] })(scene);
      scene.swaps[1042] = `${(await scene.ada.reply(await scene.ada.ask("plans", "@scribe hello"))).id}`;
      scene.server.clock.advance(400 * 86_400_000);
    },
    lines: { "exits 1": (line, { terminal }) => terminal.run(`(${line}\n) && exit 1; test $? = 1`) },
  },
  "docs/guides/operators/back-up-and-restore.md": {
    async setUp(scene) {
      await onPostgres(await postgres(scene), "create database wardroom");
      scene.swaps["/srv/wardroom-old"] = "wardroom-old";
      scene.swaps["age1..."] = "$(age-keygen -y backup.key)";
      await scene.terminal.run(`PATH=${ageAndSops()}:$PATH`);
    },
    lines: {
      // No server has run in the folder that was just restored, so the journal is in the one before it.
      "--removals": (line, { terminal }) => terminal.run(`cp lost/removals.jsonl wardroom-old\n${line}`),
      async "restore monday.age"(line, { server, terminal }) {
        await server.stop();
        await terminal.run(`mv .wardroom lost\n${line}`);
      },
    },
  },
  "docs/guides/operators/scale-out.md": {
    configurations: 0,
    setUp: async (scene) => (scene.database = await postgres(scene)),
    lines: {
      async "create role"(text, { database }) {
        for (const statement of text.trim().split("\n")) await onPostgres(database, statement);
      },
    },
  },
  "docs/guides/operators/configure.md": {
    configurations: 0,
    async setUp({ terminal }) {
      const file = "environments/staging/wardroom.yaml";
      await terminal.run(`echo "listen: 127.0.0.1:${await freePort()}" | install -D -m 600 /dev/stdin ${file}`);
    },
    lines: {
      "wardroom promote": (line, { terminal }) => terminal.run(line.replace("promote", "promote --yes")),
      "wardroom serve": serves,
    },
  },
  "docs/concepts/jobs.md": {
    model: (_, response) => void response.writeHead(400).end("{}"),
    settings: { agents: { laptop: {} } },
    async setUp(scene) {
      await ada({ plans: ["scribe", "laptop"] })(scene);
      const failed = async () => (await scene.ada.jobIn(await scene.ada.ask("plans", "@scribe go"), "failed")).id;
      scene.swaps["cancel JOB"] = `cancel ${await scene.ada.ask("plans", "@laptop go")}`;
      scene.swaps["JOB..."] = `${await failed()} ${await failed()}`;
      scene.swaps.JOB = await failed();
    },
  },
  "docs/guides/builders/add-knowledge.md": {
    configurations: 1,
    files: { "pay-bands.pdf": PDF },
    setUp: ({ server }) => server.person("ada", { groups: ["hr"] }),
  },
  "docs/guides/builders/embed-in-your-app.md": {
    lines: {
      async "createWardroom("(text, scene) {
        const around = `const shop = { refund: () => ({ dollars: 40 }) };
          async function approve() {
            const [approval] = (await wardroom.call("approvals_list")).approvals;
            if (approval) await wardroom.call("approvals_decide", { id: approval.id, decision: "approve" });
            else setTimeout(approve, 50);
          }`;
        await scene.server.stop();
        const whole = text.replace(/^.*\.ask\(/m, "approve();\n$&");
        await program("node page.mjs", `${around}\n${whole}\nconsole.log(text);`, scene);
        await scene.terminal.shows("Refunded $40.");
      },
    },
  },
  "docs/guides/operators/connect-matrix.md": {
    configurations: 0,
    async setUp(scene) {
      await ada()(scene);
      scene.synapse = await prepareSynapse();
      onTestFinished(scene.synapse.close);
      scene.swaps["http://127.0.0.1:8008"] = scene.synapse.url;
    },
    lines: {
      async "matrix doctor"(line, { server, synapse, terminal }) {
        await synapse.start({ registration: join(server.folder, "wardroom-registration.yaml") });
        await eventually(async () => expect((await server.operator.call("matrix_doctor")).healthy).toBe(true), 60_000);
        await terminal.run(line);
      },
      "# install the registration": (_, { synapse }) => synapse.restart(),
    },
  },
  // With the page's configuration, the server would call Slack itself.
  "docs/guides/operators/connect-slack.md": { configurations: 0 },
  "docs/guides/builders/connect-a-model.md": { setUp: ada() },
  "docs/guides/operators/monitor-the-server.md": {
    before: async ({ swaps }) => (swaps["127.0.0.1:9464"] = `127.0.0.1:${await freePort()}`),
    setUp: ({ terminal }) => terminal.run("JOB_ID=job_1"),
  },
  "docs/guides/operators/publish-to-partners.md": {
    configurations: 1,
    before: ({ swaps, listen }) => (swaps["https://ward.example.org"] = `http://${listen}`),
    setUp: ada(),
  },
  "docs/guides/operators/stop-agents.md": { setUp: ada({ plans: [] }) },
  "docs/guides/users/get-notifications.md": { setUp: ada() },
  "docs/guides/users/manage-rooms.md": { settings: { agents: { docs: { model: "main" } } }, setUp: ada() },
  "docs/guides/users/work-in-rooms.md": {
    settings: { agents: { docs: { model: "main" }, notes: { model: "main" } } },
    setUp: async (scene) => {
      await ada()(scene);
      await scene.server.operator.call("rooms_create", { name: "ops" });
    },
  },
  "docs/guides/builders/bring-your-own-agent.md": {
    configurations: 1,
    setUp: ada({ plans: ["laptop"] }),
    lines: {
      async rooms_wait(text, scene) {
        await program(/^\/\/ (.*)/.exec(text)[1], text, scene);
        expect((await scene.ada.reply(await scene.ada.ask("plans", "@laptop hi"))).text).toMatch(/^I read/);
      },
    },
  },
  "docs/guides/builders/add-tools.md": {
    configurations: 1,
    async before({ swaps }) {
      const { url } = await startToolServer({ find_customer: { annotations: READ } });
      Object.assign(swaps, { "https://crm.example.org/mcp": url, "https://tracker.example.org/mcp": url });
    },
  },
  "docs/guides/builders/start-work-automatically.md": {
    settings: {
      triggers: {
        alert: { webhook: { secret: "${ALERT_SECRET}" }, owner: "ada", room: "plans", text: "@scribe look." },
      },
    },
    setUp: ada({ plans: ["scribe"] }),
  },
  "docs/guides/users/schedule-a-message.md": { setUp: ada({ plans: ["scribe"] }) },
  "docs/tutorial.md": {
    setUp: ({ terminal }) => terminal.run("rm -r handbook"),
    lines: { "npx wardroom": (line, { terminal }) => terminal.run(line.replace("npx ", "")) },
  },
  "python/README.md": {
    settings: { agents: { laptop: { allow: ["board_*"] } } },
    async setUp(scene) {
      await ada({ plans: ["laptop"] })(scene);
      await scene.terminal.run("python3 -m venv venv\n. venv/bin/activate");
    },
    lines: {
      // pip needs this machine's settings for its package index.
      "pip install": (line, { server }) => run(server.folder, ["bash", "-ec", `. venv/bin/activate\n${line}`]),
      async "client.mentions()"(text, scene) {
        await program("python3 page.py", text, scene);
        expect((await scene.ada.reply(await scene.ada.ask("plans", "@laptop hi"))).text).toBe("That makes 1, ada.");
      },
    },
  },
  "examples/ai-sdk/README.md": {
    ...example("ai-sdk", "agent.mjs"),
    model(_, response) {
      const choices = [{ index: 0, message: { role: "assistant", content: "Done." }, finish_reason: "stop" }];
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices }));
    },
  },
  "examples/python/README.md": example("python", "agent.py", "book the venue"),
  "examples/on-call/README.md": example("on-call"),
  "examples/research/README.md": example("research"),
  "examples/triage/README.md": example("triage"),
  "examples/invoices/README.md": {
    lines: {
      // install.test.ts installs a clone.
      "npm install": () => {},
      "server.mjs": async (line, { terminal }) => terminal.start(`PORT=${await freePort()} ${line}`, /http:\/\/127/),
    },
  },
  "examples/partners/README.md": {
    async setUp({ swaps, terminal }) {
      await terminal.run("cd examples/partners");
      for (const port of [7421, 7422, 7431, 7432]) {
        const [shown, free] = [`127.0.0.1:${port}`, `127.0.0.1:${await freePort()}`];
        swaps[shown] = free;
        await terminal.run(`sed -i 's/${shown}\\b/${free}/' */wardroom.yaml`);
      }
    },
    lines: { "wardroom serve": serves },
  },
};
