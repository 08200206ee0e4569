import "./notifications.css";
import { Bell, BellOff, Download } from "lucide-react";
import { type ReactNode, useReducer } from "react";
import { useLive } from "../server/live.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { type Kind, notify, setWants, wants } from "./announce.ts";
import { Choices } from "./Choices.tsx";
import { isPushed } from "./device.ts";
import { installOffer } from "./install.ts";
import { Push } from "./Push.tsx";
import { useWebPushStatus, WebPush } from "./WebPush.tsx";

const kinds: [Kind, string][] = [
  ["approvals", "A call needs my approval"],
  ["mentions", "Someone mentions me or writes to me"],
];

export function Notifications(): ReactNode {
  const isHere = useWebPushStatus().data?.here ?? isPushed();
  return (
    <main className="pane">
      <PageHeader icon={<Bell />} title="Notifications" />
      <div className="inbox notifying">
        <div className="stack">
          <WebPush />
          <Choices />
          {!isHere && <InBrowser />}
          <Push />
          <Install />
        </div>
      </div>
    </main>
  );
}

function InBrowser(): ReactNode {
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  const permission = navigator.serviceWorker && window.Notification?.permission;
  const obstacle = !permission
    ? "This browser offers no notifications here. They need HTTPS, and on an iPhone the installed app."
    : permission === "denied" && "This browser blocks Wardroom's notifications. Allow them in its site settings.";

  async function choose(kind: Kind, wanted: boolean): Promise<void> {
    if (permission === "default") await Notification.requestPermission();
    setWants(kind, wanted);
    redraw();
  }

  return (
    <section>
      <h2>In this browser, while Wardroom is open</h2>
      <p className="muted">
        This needs no push service. A notification says who and where, and never holds a message's words or a call's
        input.
      </p>
      {obstacle && (
        <p className="callout warn">
          <BellOff /> {obstacle}
        </p>
      )}
      {kinds.map(([kind, label]) => (
        <label key={kind}>
          <span className="grow">{label}</span>
          <input
            type="checkbox"
            disabled={!!obstacle}
            checked={wants(kind)}
            onChange={({ target }) => choose(kind, target.checked)}
          />
        </label>
      ))}
      {kinds.some(([kind]) => wants(kind)) && (
        <button
          type="button"
          className="button"
          onClick={() => notify("Notifications are on", "They will look like this.", "test", location.hash)}
        >
          Send a test
        </button>
      )}
    </section>
  );
}

function Install(): ReactNode {
  const offer = useLive(installOffer);
  if (matchMedia("(display-mode: standalone)").matches) return null;
  return (
    <section>
      <h2>Install the app</h2>
      <p className="muted">
        Wardroom gets an icon and a window of its own. It keeps no copy of rooms or approvals on the device.
        {!offer && " In the browser's menu, choose Install. On an iPhone, choose Share and then Add to Home Screen."}
      </p>
      {offer && (
        <button
          type="button"
          className="button"
          onClick={() => offer.prompt().finally(() => installOffer.set(undefined))}
        >
          <Download /> Install
        </button>
      )}
    </section>
  );
}
