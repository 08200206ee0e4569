import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { Text } from "../controls/Inputs.tsx";
import { addPasskey } from "./ceremonies.ts";

export function AddPasskey({ look }: { look: "small" | "" }): ReactNode {
  return (
    <Action
      label="Add a passkey"
      title="Add a passkey"
      action="Continue"
      look={look}
      run={({ name = "My passkey" }) => addPasskey(name)}
    >
      <p>Your device will ask for your fingerprint, face or PIN. Wardroom never sees those.</p>
      <Text
        label="Name"
        name="name"
        maxLength={60}
        placeholder="Work laptop"
        hint="Optional. It tells this passkey from your others."
      />
    </Action>
  );
}
