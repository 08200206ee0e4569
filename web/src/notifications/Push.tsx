import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { CopyButton } from "../controls/CopyButton.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useRead, useWrite } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";

export function Push(): ReactNode {
  const { admin } = useDirectory().me;
  const { data, error, refetch } = useRead("push_status", {}, { staleTime: 0 });
  const subscribe = useWrite("push_subscribe", "push_status");
  const unsubscribe = useWrite("push_unsubscribe", "push_status");
  const subscription = data?.subscription;
  if (data && !data.available && !admin) return null;
  return (
    <section>
      <h2>On your phone, through ntfy {subscription && <span className="pill good">On</span>}</h2>
      <p className="muted">
        Approvals and mentions reach the ntfy app even when Wardroom is closed. ntfy gets an id and a link, and nothing
        else.
      </p>
      <Problem error={error} retry={refetch} />
      <Problem error={subscribe.error} />
      {data && !data.available && (
        <p className="callout">
          <span>
            This server does not use ntfy. To offer it, set <code>push.ntfy</code> in the configuration.
          </span>
        </p>
      )}
      {data?.available && !subscription && (
        <button
          type="button"
          className="button primary"
          aria-disabled={subscribe.isPending}
          onClick={() => subscribe.mutate({})}
        >
          Turn on push
        </button>
      )}
      {subscription && (
        <>
          <p>In the ntfy app, add a subscription with these. Keep the topic to yourself: it works like a password.</p>
          <dl>
            <Copyable label="Server" text={subscription.url.slice(0, -subscription.topic.length - 1)} />
            <Copyable label="Topic" text={subscription.topic} />
          </dl>
          <Action
            title="Turn off push?"
            label="Turn off"
            run={() => unsubscribe.mutateAsync({})}
            trigger={
              <button type="button" className="button">
                Turn off push
              </button>
            }
          >
            <p>This topic is never used again. If you turn push on later, you get a new one to enter in the app.</p>
          </Action>
        </>
      )}
    </section>
  );
}

function Copyable({ label, text }: { label: string; text: string }): ReactNode {
  return (
    <div>
      <dt className="muted">{label}</dt>
      <dd>
        <code className="grow">{text}</code>
        <CopyButton label={`Copy the ${label.toLowerCase()}`} text={text} />
      </dd>
    </div>
  );
}
