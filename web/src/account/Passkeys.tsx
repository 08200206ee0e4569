import { Fingerprint } from "lucide-react";
import type { ReactNode } from "react";
import { useRead, useWrite } from "../server/cache.ts";
import { AddPasskey } from "./AddPasskey.tsx";
import { dayOf, End, FRESH, Holding, Holdings } from "./Holdings.tsx";

export function describePasskey({ createdAt, usedAt }: { createdAt: string; usedAt: string | null }): string {
  return `Added ${dayOf(createdAt)} · ${usedAt ? `last used ${dayOf(usedAt)}` : "never used"}`;
}

export function Passkeys(): ReactNode {
  const read = useRead("passkeys_list", {}, FRESH);
  const remove = useWrite("passkeys_remove", "passkeys_list", "users_me");
  const rows = read.data?.passkeys.map(({ id, name, ...times }) => (
    <Holding key={id} icon={<Fingerprint />} name={name} detail={describePasskey(times)}>
      <End verb="Remove" what={name} run={() => remove.mutateAsync({ id })}>
        It will no longer sign you in. Sessions that it opened stay until you end them.
      </End>
    </Holding>
  ));
  return (
    <Holdings
      title="Passkeys"
      about="Sign in with your fingerprint, face or device PIN."
      action={read.data && !read.data.unavailable && <AddPasskey look="" />}
      read={read}
      rows={rows}
    >
      {read.data?.unavailable ?? "Add one within an hour of signing in, and you will not need another login link."}
    </Holdings>
  );
}
