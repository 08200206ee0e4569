// A server loads this with its first model call, which changes how `fetch` sends headers.
import "undici";
import { expect, test } from "vitest";
import { failureOf, post, ServiceBusyError } from "../../src/channels/notifications/post.ts";
import { systemClock } from "../../src/kernel/clock.ts";
import { serve } from "../fixtures/provider.ts";
import { startPushService } from "../fixtures/push-service.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";

async function startDevices() {
  const service = await startPushService();
  const team = await startTeam({ webPush: { services: [service.origin] } });
  return {
    ...{ ...team, service },
    async device(person) {
      const browser = service.subscribe((await person.call("push_status")).webPush.key);
      await person.call("push_add_device", browser.subscription);
      return browser;
    },
    mention: async (text) => `#/mentions/${(await team.ada.call("rooms_say", { room: "plans", text })).id}`,
    told: ({ messages }, paths) => eventually(() => expect(messages.map(({ path }) => path)).toEqual(paths)),
  };
}

test("each of a person's browsers gets what they have chosen, with no words, sender or room", {
  tags: ["R5"],
}, async () => {
  const { ada, ben, device, mention, told } = await startDevices();
  const [phone, laptop, adas] = [await device(ben), await device(ben), await device(ada)];
  const first = await mention("@ben the merger closes on Friday");
  for (const browser of [phone, laptop]) await told(browser, [first]);
  expect(phone.messages).toEqual([{ title: "You were mentioned", path: first }]);

  await ben.call("push_choose", { way: "push", kind: "mention", wanted: false });
  await mention("@ben not this one");
  await ben.ask("plans", "@scribe send");
  const [{ id }] = await ben.approvals();
  await told(phone, [first, `#/approvals/${id}`]);
  expect(adas.messages).toEqual([]);
});

test("a busy service is tried again, an ended subscription is dropped, and a new key keeps the old ones", async () => {
  const { server, ben, service, device, mention, told } = await startDevices();
  const [old, gone] = [await device(ben), await device(ben)];
  gone.end();
  await server.operator.call("keys_rotate");
  service.statuses.push(429);
  const path = await mention("@ben hello");
  await eventually(async () => {
    server.clock.advance(1000);
    expect(old.messages).toMatchObject([{ path }]);
  });
  await eventually(async () => expect((await ben.call("push_status")).webPush.devices).toBe(1));
  const fresh = await device(ben);
  await told(fresh, [await mention("@ben again")]);
});

test("only a listed push service is posted to, and a browser belongs to whoever subscribed last", async () => {
  const { server, settings, ada, ben, cy, device, mention, told } = await startDevices();
  const shared = await device(ben);
  const refusal = async (change) =>
    (await ben.attempt("push_add_device", { ...shared.subscription, ...change })).body.error.message;
  expect(await refusal({ endpoint: `${server.url}/rpc/users_me` })).toContain("add it to webPush.services");
  expect(await refusal({ keys: { ...shared.subscription.keys, p256dh: "AAAA" } })).toContain("P-256");

  await ada.call("push_remove_device", { endpoint: shared.subscription.endpoint });
  expect((await ben.call("push_status", { endpoint: shared.subscription.endpoint })).webPush.here).toBe(true);
  await cy.call("push_add_device", shared.subscription);
  await mention("@ben not for this browser");
  await told(shared, [await mention("@cy this is")]);

  await server.configure({ ...settings, webPush: { services: [] } });
  expect((await cy.call("push_status")).webPush).toBeUndefined();
});

test("a service's Retry-After is kept to, and a name that could not be looked up is tried again", async () => {
  const busy = await serve((_, response) => response.writeHead(429, { "retry-after": "120" }).end());
  const answer = await post(busy, {}, { clock: systemClock, signal: new AbortController().signal });
  expect(failureOf("It", answer, "").retryAfterMs).toBe(120_000);
  const lookup = new TypeError("fetch failed", { cause: { code: "EAI_AGAIN" } });
  expect(failureOf("It", { cause: lookup }, "")).toBeInstanceOf(ServiceBusyError);
});
