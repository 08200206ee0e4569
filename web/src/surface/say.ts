import type { UseMutationResult } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import type { Asking } from "../../../surface/connect.ts";
import { useAction } from "../controls/once.ts";
import { refresh } from "../server/cache.ts";
import type { Input } from "../server/calls.ts";
import { live } from "../server/live.ts";
import { post } from "../server/rpc.ts";

/** Set while this tab is exposed. For a room that needs it, answers the address that ties a call's jobs to the tab. */
export const tying = live<((room: string, call: Asking) => Promise<string | undefined>) | undefined>(undefined);

/** Stands in while the hooks load, so that a message sent in that moment waits for its tab. */
export function AwaitingHooks(): ReactNode {
  useEffect(() => {
    let loaded = (): void => {};
    const loading = new Promise<void>((resolve) => (loaded = resolve));
    tying.set((room, call) => loading.then(() => tying.get()?.(room, call)));
    return () => {
      tying.set(undefined);
      loaded();
    };
  }, []);
  return null;
}

async function ask<Call extends Asking>(call: Call, room: string, input: Input<Call>): Promise<void> {
  await post((await tying.get()?.(room, call)) ?? `/rpc/${call}`, input);
}

export function say(message: Input<"rooms_say">): Promise<void> {
  return ask("rooms_say", message.room, message);
}

export function useRetry(room: string | null | undefined): UseMutationResult<void, Error, Input<"jobs_retry">> {
  return useAction((input) => ask("jobs_retry", room ?? "", input), {
    onSettled: (_, __, { id }) =>
      Promise.all([refresh({ queryKey: ["jobs_list"] }), refresh({ queryKey: ["jobs_get", { id }] })]),
  });
}
