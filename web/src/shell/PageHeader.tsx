import { Menu } from "lucide-react";
import type { ReactNode } from "react";
import { useEffect } from "react";
import { useWaiting } from "../approvals/waiting.ts";
import { Dialog } from "../controls/Dialog.tsx";
import { useUnread } from "../rooms/unread.ts";
import { Navigation } from "./Navigation.tsx";

export function PageHeader(props: {
  icon?: ReactNode;
  title: string;
  detail?: string;
  children?: ReactNode;
}): ReactNode {
  const { icon, title, detail, children } = props;
  const mentions = [...useUnread().values()].reduce((sum, room) => sum + room.mentions, 0);
  const waiting = useWaiting().length + mentions;
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${title} · Wardroom`;
  }, [title, waiting]);
  const menu = (
    <button type="button" className="icon menu">
      <Menu />
      <span className="unseen">Menu</span>
      {waiting > 0 && <span className="count">{waiting}</span>}
    </button>
  );
  return (
    <header className="bar">
      <Dialog title="Menu" at="start" trigger={menu}>
        {(close) => <Navigation chosen={close} />}
      </Dialog>
      {icon}
      <div className="heading">
        <h1 className="clip" dir="auto">
          {title}
        </h1>
        {detail && (
          <p className="muted clip" dir="auto" title={detail}>
            {detail}
          </p>
        )}
      </div>
      {children}
    </header>
  );
}
