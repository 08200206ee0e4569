import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import type { Party } from "./people.ts";

export function Identity({ name, description }: Party): ReactNode {
  return (
    <>
      <Avatar name={name} />
      <strong>{name}</strong>
      <span className="muted grow clip" title={description}>
        {description}
      </span>
    </>
  );
}
