import * as Radix from "@radix-ui/react-dialog";
import { X } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";

interface Props {
  title: string;
  trigger: ReactElement;
  /** `start` and `end` make it a sheet along that edge. */
  at?: "centre" | "start" | "end";
  /** Rendered only while it is open. */
  children(close: () => void): ReactNode;
}

export function Dialog({ title, trigger, at = "centre", children }: Props): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <Radix.Root open={open} onOpenChange={setOpen}>
      <Radix.Trigger asChild>{trigger}</Radix.Trigger>
      {open && (
        <Radix.Portal>
          {/* Radix's own overlay adds a style element, which the content security policy refuses. */}
          <div className="backdrop" />
          <Radix.Content className={`dialog ${at}`} aria-describedby={undefined}>
            <Radix.Title>{title}</Radix.Title>
            {children(() => setOpen(false))}
            <Radix.Close className="icon close" aria-label="Close">
              <X />
            </Radix.Close>
          </Radix.Content>
        </Radix.Portal>
      )}
    </Radix.Root>
  );
}
