import { mentionsIn } from "../../../src/kernel/rooms/mentions.ts";
import { approvalLink } from "../approvals/links.ts";
import { roomLabel } from "../rooms/naming.ts";
import { cache } from "../server/cache.ts";
import type { Approval, Me, Result, RoomEvent } from "../server/calls.ts";
import { APPROVALS, roomLink } from "../shell/route.ts";
import { checkWebPush, isPushed } from "./device.ts";
import { offerInstall } from "./install.ts";

export type Kind = "approvals" | "mentions";

const APPROVAL_TAG = "approval ";

const myName = (): string | undefined => cache.getQueryData<Me | null>(["users_me"])?.name;

/** The choice is this browser's, for this person. */
export function wants(kind: Kind): boolean {
  return (
    window.Notification?.permission === "granted" && !isPushed() && !!localStorage.getItem(`notify ${kind} ${myName()}`)
  );
}

export function setWants(kind: Kind, wanted: boolean): void {
  localStorage.setItem(`notify ${kind} ${myName()}`, wanted ? "yes" : "");
}

export function startNotifications(): void {
  addEventListener("beforeinstallprompt", offerInstall);
  // A page served over plain HTTP from another machine has no service workers.
  if (!navigator.serviceWorker) return;
  addEventListener("load", () => navigator.serviceWorker.register("/worker.js").catch(console.warn));
  navigator.serviceWorker.onmessage = ({ data }) => {
    location.hash = data;
  };
  const checkDevice = (): void => void (myName() && checkWebPush().catch(console.warn));
  document.addEventListener("visibilitychange", checkDevice);
  let known: Set<string> | undefined;
  cache.getQueryCache().subscribe((event) => {
    if (event.type !== "updated" || event.action.type !== "success") return;
    const { queryKey, state } = event.query;
    if (queryKey[0] === "users_me" && !state.data) withdraw(() => true);
    if (queryKey[0] === "users_me") checkDevice();
    if (queryKey[0] !== "approvals_list") return;
    const { approvals } = state.data as Result<"approvals_list">;
    const [earlier, cards] = [known, new Set(approvals.map(({ card }) => card))];
    known = cards;
    if (!earlier || [...earlier].some((card) => !cards.has(card)))
      withdraw((tag) => tag.startsWith(APPROVAL_TAG) && !cards.has(tag.slice(APPROVAL_TAG.length)));
    // Those that were waiting when the page opened are not news.
    for (const approval of approvals) if (earlier && !earlier.has(approval.card)) announceApproval(approval);
  });
}

let underway: Promise<unknown> = Promise.resolve();

/** One at a time: Chromium can lose a notification that is still being shown when they are listed. */
function withWorker(work: (worker: ServiceWorkerRegistration) => Promise<void>): void {
  underway = underway.then(async () => work(await navigator.serviceWorker.ready)).catch(console.warn);
}

/** A lock screen may show a notification, so none holds a message's words or a call's input. */
export function notify(title: string, body: string, tag: string, link: string): void {
  // The tag makes one notification of what several tabs announce.
  withWorker((worker) => worker.showNotification(title, { body, tag, data: link, icon: "/icon-192.png" }));
}

function isInView(link: string): boolean {
  return document.hasFocus() && location.hash.split("?")[0] === link;
}

function announceApproval({ id, card, caller, capability, room }: Approval): void {
  if (!wants("approvals") || isInView(APPROVALS) || (room && isInView(roomLink(room)))) return;
  const body = `${capability}${room ? ` in ${roomLabel(room)}` : ""}`;
  notify(`${caller} needs approval`, body, APPROVAL_TAG + card, approvalLink(id));
}

function withdraw(isPast: (tag: string) => boolean): void {
  if (window.Notification?.permission !== "granted") return;
  withWorker(async (worker) => {
    for (const shown of await worker.getNotifications()) if (isPast(shown.tag)) shown.close();
  });
}

/** A direct message counts as a mention. */
export function announceMention({ id, type, sender, text, room, thread }: RoomEvent): void {
  const me = myName();
  if (!me || type !== "message" || sender === me || !wants("mentions") || isInView(roomLink(room, thread))) return;
  const rooms = cache.getQueryData<Result<"rooms_list">>(["rooms_list", {}])?.rooms;
  const link = roomLink(room, thread, id);
  if (rooms?.some(({ name, direct, muted }) => name === room && direct && !muted))
    notify(`${sender} wrote to you`, "In a direct message", `direct ${room}`, link);
  else if (mentionsIn(text, (name) => name === me).includes(me))
    notify(`${sender} mentioned you`, `In ${roomLabel(room)}`, `mention ${id}`, link);
}
