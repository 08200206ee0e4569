import type { ReactElement, ReactNode } from "react";
import { Dialog } from "../controls/Dialog.tsx";
import { onDemand } from "../shell/on-demand.tsx";

export const RoomForm = onDemand(async () => (await import("./RoomForm.tsx")).RoomForm);

export function NewRoom({ trigger, created }: { trigger: ReactElement; created?: () => void }): ReactNode {
  return (
    <Dialog title="New room" trigger={trigger}>
      {(close) => <RoomForm close={close} created={created} />}
    </Dialog>
  );
}
