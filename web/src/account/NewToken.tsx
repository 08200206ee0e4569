import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import type { Fields } from "../controls/fields.ts";
import { Text } from "../controls/Inputs.tsx";
import { Secret } from "../controls/Secret.tsx";
import { change } from "../server/cache.ts";
import { useAgent } from "../server/directory.ts";

/** For oneself or, given a `name`, for another person or an agent. */
export function NewToken({ name }: { name?: string }): ReactNode {
  const agent = useAgent(name);
  async function create({ label, kind, days }: Fields): Promise<ReactNode> {
    const input = { name, label, forModel: kind === "model", days: Number(days) };
    const { token } = await change("tokens_create", input, "tokens_list");
    return <Secret value={token}>This token acts as {name ?? "you"}.</Secret>;
  }
  return (
    <Action
      label="New token"
      title={name ? `New token for ${name}` : "New token"}
      action="Create token"
      look=""
      run={create}
    >
      <Text
        label="Name"
        name="label"
        maxLength={60}
        placeholder="Nightly report"
        hint="Optional. It says what the token is for."
      />
      {!agent && (
        <fieldset className="field">
          <legend className="unseen">Kind</legend>
          <label className="option">
            <input type="radio" name="kind" value="model" defaultChecked />
            For a model
            <span className="muted">Uses rooms, tools and budget. It can never approve or administer.</span>
          </label>
          <label className="option">
            <input type="radio" name="kind" value="api" />
            For a script
            <span className="muted">Does all that {name ?? "you"} can, approvals included. Keep it from models.</span>
          </label>
        </fieldset>
      )}
      <Text label="Days that it lasts" name="days" type="number" min={1} max={3650} defaultValue={90} required />
    </Action>
  );
}
