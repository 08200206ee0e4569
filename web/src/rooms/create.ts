import { WardroomError } from "../../../src/kernel/errors.ts";
import { change } from "../server/cache.ts";
import type { Input } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { folded } from "./naming.ts";

/** Leaves room for a suffix within the 64 characters of a room's name. */
const LONGEST_STEM = 56;

/** Returns a title as it is meant: people type the `#` that they see before it. */
export function titleFrom(typed: string): string {
  return typed.replace(/^[#\s]+/, "").trim();
}

/** Throws if the person can already see another room with this title. Nothing else keeps titles apart. */
export async function checkTitleIsNew(title: string, except?: string): Promise<void> {
  const [own, open] = await Promise.all([rpc("rooms_list", {}), rpc("rooms_browse", {})]);
  const taken = [...own.rooms, ...open.rooms].some(
    (room) => room.name !== except && (room.title ?? room.name).toLowerCase() === title.toLowerCase(),
  );
  if (taken)
    throw new Error(`A room called “${title}” already exists. Find it under Browse rooms, or choose another name.`);
}

/** Creates a room, and returns the name that it derived from the title: "Café" gives `cafe`, and "v1.2" `v1-2`. */
export async function createRoom(title: string, settings: Omit<Input<"rooms_create">, "name">): Promise<string> {
  if (!title) throw new Error("Give the room a name.");
  await checkTitleIsNew(title);
  const stem = (folded(title).match(/[a-z0-9][a-z0-9_]*/g) ?? []).join("-").slice(0, LONGEST_STEM);
  const withSuffix = `${stem || "room"}-${Math.random().toString(36).slice(2, 8)}`;
  const create = async (name: string): Promise<string> =>
    (
      await change(
        "rooms_create",
        { ...settings, name, ...(name !== title && { title }) },
        "rooms_list",
        "rooms_browse",
      )
    ).name;
  // The name can belong to a room that was renamed, or that this person cannot see.
  return create(stem || withSuffix).catch((error) =>
    error instanceof WardroomError && error.code === "CONFLICT" ? create(withSuffix) : Promise.reject(error),
  );
}
