import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { refresh, useWrite } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { checkWebPush, deviceSubscription, startWebPush, stopWebPush } from "./device.ts";

export function useWebPushStatus(): UseQueryResult<Result<"push_status">["webPush"]> {
  return useQuery({
    queryKey: ["push_status", "this device"],
    async queryFn() {
      await checkWebPush();
      return rpc("push_status", { endpoint: (await deviceSubscription())?.endpoint });
    },
    select: ({ webPush }) => webPush,
    staleTime: 0,
  });
}

export function WebPush(): ReactNode {
  const { data: status, error } = useWebPushStatus();
  const toggle = useAction((key: string | undefined) =>
    (key ? startWebPush(key) : stopWebPush()).finally(() => refresh({ queryKey: ["push_status"] })),
  );
  const removeAll = useWrite("push_remove_device", "push_status");
  if (!status) return <Problem error={error} />;
  const others = status.devices - Number(status.here);
  return (
    <section>
      <h2>On this device {status.here && <span className="pill good">On</span>}</h2>
      <p className="muted">
        Push reaches this browser or the installed app even when Wardroom is closed. It says what kind of thing
        happened, and nothing else. Signing out ends it.
      </p>
      <Problem error={toggle.error ?? removeAll.error} />
      {"PushManager" in window && navigator.serviceWorker ? (
        <button
          type="button"
          className={status.here ? "button" : "button primary"}
          aria-disabled={toggle.isPending}
          onClick={() => toggle.mutate(status.here ? undefined : status.key)}
        >
          {status.here ? "Stop notifying this device" : "Notify this device"}
        </button>
      ) : (
        <p className="callout warn">
          This browser offers no push here. It needs HTTPS, and on an iPhone the installed app.
        </p>
      )}
      {others > 0 && (
        <button type="button" className="button" onClick={() => removeAll.mutate({})}>
          Stop on all devices ({status.devices})
        </button>
      )}
    </section>
  );
}
