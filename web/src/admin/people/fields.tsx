import type { ReactNode } from "react";
import { Text, Tick } from "../../controls/Inputs.tsx";
import { Secret } from "../../controls/Secret.tsx";
import type { Person } from "../../server/calls.ts";

/** Reads "HR Team" as hr-team. Throws if what was typed cannot be a name. */
export function handleIn(typed: string): string {
  const handle = typed
    .trim()
    .toLowerCase()
    .replace(/^(@|group:)/, "")
    .replace(/[\s.]+/g, "-");
  if (/^[a-z][a-z0-9_-]{0,31}$/.test(handle)) return handle;
  throw new Error(
    `“${typed.trim()}” cannot be used. Start with a letter, and use up to 32 of a to z, digits, - and _.`,
  );
}

export function groupsIn(typed = ""): string[] {
  return typed
    .split(/[,;]/)
    .filter((group) => group.trim())
    .map(handleIn);
}

export function PersonFields({ person, isSelf }: { person?: Person; isSelf?: boolean }): ReactNode {
  return (
    <>
      <Text
        label="Display name"
        name="displayName"
        defaultValue={person?.displayName}
        maxLength={80}
        autoCapitalize="words"
        hint="Optional. They can change it themselves."
      />
      <Text
        label="Email address"
        name="email"
        type="email"
        defaultValue={person?.email}
        hint="Optional. Wardroom trusts whoever has this address to be them."
      />
      <Text
        label="Groups"
        name="groups"
        defaultValue={person?.groups?.join(", ")}
        placeholder="support, leads"
        hint="With commas between. A group exists once someone is in it. Rules and readers name it as group:NAME."
      />
      <Tick
        label="Admin"
        name="admin"
        defaultChecked={person?.admin}
        disabled={isSelf}
        hint={isSelf ? "Only another admin can change this here." : "Can use all of Administration."}
      />
    </>
  );
}

export function LoginLink({
  name,
  link,
  invited,
}: {
  name: string;
  link: string;
  invited?: true | undefined;
}): ReactNode {
  if (invited)
    return (
      <Secret value={link}>{name} is being sent an invitation. If it does not arrive, send them this link.</Secret>
    );
  return <Secret value={link}>Send this link to {name}. It signs them in once, within a day.</Secret>;
}
