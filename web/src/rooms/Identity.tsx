import type { ReactNode } from "react";
import { useDisplayName } from "../server/directory.ts";
import { PresentAvatar } from "./PresentAvatar.tsx";
import type { Party } from "./people.ts";

/** Anyone can choose any display name, so the handle is always shown too. */
export function Identity({ name, description }: Party): ReactNode {
  const displayName = useDisplayName(name);
  const detail = [displayName !== name && `@${name}`, description].filter(Boolean).join(" · ");
  return (
    <>
      <PresentAvatar name={name} />
      <strong className="clip identity">{displayName}</strong>
      <span className="muted grow clip" title={detail}>
        {detail}
      </span>
    </>
  );
}
