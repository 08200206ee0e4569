import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { webhookLimits } from "../../src/channels/triggers/limits.ts";
import { DAY, MINUTE, SECOND } from "../../src/kernel/clock.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { secretOf, startRecipes } from "./recipes.ts";

const mac = (variable, body) => createHmac("sha256", secretOf(variable)).update(body).digest("hex");
const bearer = (variable) => ({ authorization: `Bearer ${secretOf(variable)}` });
const firing = (alertname) => ({ receiver: "wardroom", status: "firing", alerts: [{ labels: { alertname } }] });

test("each recipe asks once for the event that it wants, and for no other", async () => {
  const { server, post, refused } = await startRecipes();
  for (const [name, variable] of Object.entries({ github: "GITHUB_SECRET", issues: "ISSUES_SECRET" })) {
    const as = (event) => (body) => ({
      "x-github-event": event,
      "x-hub-signature-256": `sha256=${mac(variable, body)}`,
    });
    expect(await post(name, { action: "opened", issue: { number: 1 } }, as("issues"))).toBe(1);
    expect(await post(name, { action: "labeled", label: { name: "bug" } }, as("issues")), "its own label").toBe(0);
    expect(await post(name, { ref: "refs/heads/main" }, as("push"))).toBe(0);
    expect(await post(name, { action: "opened", number: 2 }, as("pull_request"))).toBe(0);
    expect(await post(name, { action: "opened", number: 2 }, as("issues")), "a replay under another header").toBe(409);
    const form = new URLSearchParams({ payload: '{"action":"opened"}' }).toString();
    expect(await post(name, form, as("issues"))).toBe(1);
    expect(await refused(name)).toEqual({
      filtered: expect.objectContaining({ count: 3 }),
      repeat: expect.objectContaining({ count: 1 }),
    });
  }

  const gitlab = (action, key, token = secretOf("GITLAB_SECRET")) =>
    post(
      "gitlab",
      { object_kind: "issue", object_attributes: { action } },
      { "x-gitlab-token": token, "idempotency-key": key },
    );
  expect([await gitlab("open", "a"), await gitlab("open", "b"), await gitlab("update", "c")]).toEqual([1, 1, 0]);
  expect(await gitlab("open", "d", "wrong")).toBe(401);

  const sentry =
    (resource, variable = "SENTRY_CLIENT_SECRET") =>
    (body) => ({
      "sentry-hook-resource": resource,
      "sentry-hook-signature": mac(variable, body),
    });
  const created = { action: "created", data: { issue: { title: "Größe" } } };
  expect(await post("sentry", created, sentry("issue", "OTHER"))).toBe(401);
  expect([await post("sentry", created, sentry("issue")), await post("sentry", created, sentry("issue"))]).toEqual([
    1, 409,
  ]);
  expect(await post("sentry", { action: "created", data: { installation: {} } }, sentry("installation"))).toBe(0);

  const grafana = (payload) => post("grafana", payload, bearer("GRAFANA_SECRET"));
  expect([await grafana(firing("Disk")), await grafana({ ...firing("Disk"), status: "resolved" })]).toEqual([1, 0]);
  expect(await grafana(`\ufeff${JSON.stringify(firing("Load"))}`)).toBe(1);
  server.clock.advance((webhookLimits.retryMinutes - 1) * MINUTE);
  expect(await grafana(firing("Disk")), "a retry").toBe(0);
  server.clock.advance(MINUTE);
  expect(await grafana(firing("Disk")), "an alert that still fires").toBe(1);
  expect(await gitlab("open", "a"), "a retry with an id").toBe(0);
});

test("each refused delivery is counted with its cause, in bounded space, and the log names no secret", {
  tags: ["I1"],
}, async () => {
  const { server, settings, ada, post, refused } = await startRecipes();
  const right = bearer("GRAFANA_SECRET");
  const wrong = [
    {},
    { authorization: "Bearer " },
    { authorization: secretOf("GRAFANA_SECRET") },
    bearer("GITLAB_SECRET"),
  ];
  for (const headers of [...wrong, { authorization: `Bearer ${ada.token}` }])
    expect(await post("grafana", firing("Disk"), headers)).toBe(401);
  await Promise.all(Array.from({ length: 20 }, (_, n) => post(`walrus${n}`, {}, right)));
  expect(await post("sentry", {}, right)).toBe(401);
  expect((await refused("sentry")).credential.reason).toContain("authorization, which needs form: bearer");
  for (const body of ["{}", "not JSON", "[".repeat(200_000) + "]".repeat(200_000)])
    expect(await post("grafana", body, right)).toBe(0);
  // The server may hang up before it has all been sent.
  await post("grafana", "x".repeat(webhookLimits.payloadBytes + 1), right).catch(() => {});
  await ada.call("rooms_update", { room: "ops", archived: true });
  expect(await post("grafana", firing("Disk"), right)).toBe(403);

  await server.restart();
  expect(await refused("grafana")).toEqual({
    credential: expect.objectContaining({ count: 5, reason: "Its authorization header does not match the secret." }),
    condition: expect.objectContaining({ count: 3, reason: expect.stringContaining("has()") }),
    size: expect.objectContaining({ count: 1 }),
    owner: expect.objectContaining({ count: 1, reason: expect.stringContaining("archived") }),
  });
  expect(server.log.match(/grafana refused a delivery/g)).toHaveLength(4);
  expect(server.log.match(/named no configured webhook/g)).toHaveLength(1);
  expect(server.log).not.toMatch(/walrus|0123456789abcdef/);

  await ada.call("rooms_update", { room: "ops", archived: false });
  const { grafana } = settings.triggers;
  const configure = (webhook) =>
    server.configure({
      ...settings,
      triggers: { grafana: { ...grafana, webhook: { ...grafana.webhook, ...webhook } } },
    });
  await expect(configure({ when: "input.status == 1" })).rejects.toThrow("only payload and headers");
  await expect(configure({ when: "payload.(" })).rejects.toThrow("not a valid condition");
  await configure({
    secret: secretOf("NEW"),
    previousSecret: secretOf("GRAFANA_SECRET"),
    when: 'payload.n > 1 && !("authorization" in headers)',
  });
  expect([await post("grafana", { n: 2 }, right), await post("grafana", { n: 3 }, bearer("NEW"))]).toEqual([1, 1]);

  server.clock.advance(webhookLimits.refusalDays * DAY + SECOND);
  await eventually(async () => expect(await server.sql("select * from refused_deliveries")).toEqual([]));
});
