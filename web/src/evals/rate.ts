import { change } from "../server/cache.ts";
import type { Input } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";

type Rating = Input<"rooms_rate">;

/** The server replaces a rating whole, so what is not `changed` is read first: another device may have set it. */
export async function rate(shown: Rating, changed: Partial<Rating>): Promise<void> {
  const { room, id, rating } = shown;
  const stored = (await rpc("rooms_ratings", { room })).ratings.find((it) => it.id === id);
  await change("rooms_rate", { room, id, rating, ...stored, ...changed }, "rooms_ratings");
}
