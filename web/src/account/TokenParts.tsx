import { AppWindow, Bot, KeyRound, Link, MonitorSmartphone } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import type { Fields } from "../controls/fields.ts";
import { Text } from "../controls/Inputs.tsx";
import { Secret } from "../controls/Secret.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";

export type Token = Result<"tokens_list">["tokens"][number];

export const tokenKinds = {
  api: { name: "API token", icon: <KeyRound /> },
  model: { name: "Model token", icon: <Bot /> },
  session: { name: "Browser session", icon: <MonitorSmartphone /> },
  login: { name: "Unused login link", icon: <Link /> },
  pass: { name: "Pass for an app", icon: <AppWindow /> },
  job: { name: "A job's token", icon: <Bot /> },
};

export const nameOfToken = ({ label, kind }: Token): string => label ?? tokenKinds[kind].name;

export function TokenDetail({ kind, label, createdAt, expiresAt, usedAt, rotated }: Token): ReactNode {
  const use = usedAt ? (
    <>
      Last used <Time at={usedAt} withDate />
    </>
  ) : (
    "No use recorded"
  );
  return (
    <>
      {kind !== "login" && (
        <>
          {label && kind !== "session" && `${tokenKinds[kind].name} · `}
          {use}
          <br />
        </>
      )}
      {kind === "session" ? "Signed in" : "Made"} <Time at={createdAt} withDate /> · {rotated && "replaced, and "}ends{" "}
      <Time at={expiresAt} withDate />
    </>
  );
}

/** It shows nothing for a session or a link, which cannot be rotated. */
export function RotateToken({ token, holder }: { token: Token; holder: string }): ReactNode {
  const { id, kind } = token;
  async function rotate({ overlap }: Fields): Promise<ReactNode> {
    const made = await change("tokens_rotate", { id, overlapMinutes: Number(overlap) }, "tokens_list");
    return <Secret value={made.token}>This token acts as {holder}.</Secret>;
  }
  if (kind !== "api" && kind !== "model") return null;
  return (
    <Action label="Rotate" title={`Rotate ${nameOfToken(token)}`} run={rotate}>
      <Text
        label="Minutes for which the old one still works"
        name="overlap"
        type="number"
        min={1}
        max={10_080}
        defaultValue={60}
        required
      />
    </Action>
  );
}
