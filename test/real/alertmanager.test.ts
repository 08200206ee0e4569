import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { ROOT } from "../fixtures/pages.ts";
import { freePort } from "../fixtures/ports.js";
import { requestOf } from "../fixtures/provider.ts";
import { patiently, scratch } from "../fixtures/wardroom.ts";
import { secretOf, startRecipes, yamlOf } from "../triggers/recipes.ts";

/** Runs Alertmanager with the manual's receiver, on loopback and with no cluster, until the test ends. */
async function startAlertmanager(hook, secret) {
  const folder = scratch();
  const settings = yamlOf("webhook-recipes").find(({ receivers }) => receivers);
  const [webhook] = settings.receivers[0].webhook_configs;
  const setSecret = (value) => writeFileSync(join(folder, "secret"), `${value}\n`);
  webhook.url = webhook.url.replace("https://wardroom.example.org", hook);
  webhook.http_config.authorization.credentials_file = join(folder, "secret");
  Object.assign(settings.route, { group_wait: "0s", group_interval: "1s" });
  writeFileSync(join(folder, "alertmanager.yml"), stringify(settings));
  setSecret(secret);

  const address = `127.0.0.1:${await freePort()}`;
  const flags = [
    "--config.file=alertmanager.yml",
    "--storage.path=data",
    `--web.listen-address=${address}`,
    "--cluster.listen-address=",
  ];
  // Debian's build reads its templates from /usr/share, so the unpacked package's folder is mounted there for it.
  const unpacked = join(ROOT, ".cache/alertmanager/usr");
  const mounts = ["--die-with-parent", "--dev-bind", "/", "/", "--ro-bind", `${unpacked}/share`, "/usr/share"];
  const [command, ...args] = existsSync(unpacked)
    ? ["bwrap", ...mounts, `${unpacked}/bin/prometheus-alertmanager`]
    : ["prometheus-alertmanager"];
  const child = spawn(command, [...args, ...flags], { cwd: folder });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill("SIGKILL") && exited);
  await new Promise((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
      if (log.includes("Listening on")) resolve();
    });
    exited.then(() => reject(new Error(`Alertmanager exited: ${log}`)), reject);
  });

  const send = (alert) =>
    patiently(async () => {
      const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify([alert]) };
      expect((await fetch(`http://${address}/api/v2/alerts`, init)).status).toBe(200);
    });
  return { send, setSecret };
}

test("a real Alertmanager wakes an agent with the manual's recipe, and its refusals are recorded", async () => {
  const { server, provider, ada, refused } = await startRecipes();
  const { send, setSecret } = await startAlertmanager(server.url, "not the secret");
  const alert = { labels: { alertname: "DiskFull" }, startsAt: new Date(Date.now() - 1000).toISOString() };
  await send(alert);
  await patiently(async () => expect((await refused("alertmanager")).credential.reason).toContain("does not match"));
  expect(server.log).toContain("The webhook alertmanager refused a delivery.");
  expect(await ada.read("ops")).toEqual([]);

  setSecret(secretOf("ALERTMANAGER_SECRET"));
  const [job] = await patiently(async () => (await ada.read("ops"))[0].jobs);
  expect((await ada.reply(job.id)).text).toBe("Seen.");
  expect(requestOf(provider.requests[0])).toContain("DiskFull");

  await send({ ...alert, endsAt: new Date().toISOString() });
  await patiently(async () => expect((await refused("alertmanager")).filtered.count).toBe(1));
  expect(provider.requests).toHaveLength(1);
});
