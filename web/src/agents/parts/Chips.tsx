import { X } from "lucide-react";
import type { ReactNode } from "react";

export function Chips({ items, remove }: { items: string[]; remove(item: string): void }): ReactNode {
  if (items.length === 0) return null;
  return (
    <div className="row">
      {items.map((item) => (
        <span key={item} className="chip">
          <span className="clip">{item}</span>
          <button type="button" className="icon" aria-label={`Remove ${item}`} onClick={() => remove(item)}>
            <X />
          </button>
        </span>
      ))}
    </div>
  );
}
