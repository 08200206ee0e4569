import { useSyncExternalStore } from "react";

export type Params = Record<string, string | undefined>;
type Route =
  { page: "room"; room: string; thread?: number; at?: number } | { page: "other"; path: string[]; params: Params };

export const APPROVALS = "#/approvals";
export const BROWSE = "#/browse";

/** A room's name holds nothing that a URL must escape. `at` is a message to show. */
export function roomLink(room: string, thread?: number, at?: number): string {
  return `#/rooms/${room}${thread ? `/${thread}` : ""}${at ? `?at=${at}` : ""}`;
}

export function go(link: string): void {
  location.hash = link;
}

function subscribe(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function useRoute(): Route {
  return routeOf(useSyncExternalStore(subscribe, () => location.hash));
}

export function routeOf(hash: string): Route {
  const [, room, thread, at] = /^#\/rooms\/([^/?]+)(?:\/(\d{1,15}))?(?:\?at=(\d{1,15}))?$/.exec(hash) ?? [];
  if (room)
    return { page: "room", room: decode(room), thread: Number(thread) || undefined, at: Number(at) || undefined };
  const [path = ""] = hash.split("?");
  const params = Object.fromEntries(new URLSearchParams(hash.slice(path.length)));
  return { page: "other", path: path.split("/").slice(1).filter(Boolean).map(decode), params };
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
