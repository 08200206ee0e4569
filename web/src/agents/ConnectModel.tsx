import { Plug } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useFresh } from "../admin/parts/reads.ts";
import { Action } from "../controls/Action.tsx";
import type { Fields } from "../controls/fields.ts";
import { Choice, Text } from "../controls/Inputs.tsx";
import { change } from "../server/cache.ts";
import type { Input, Result } from "../server/calls.ts";

type Setup = Result<"configuration_setup">;

/** Offers an admin to connect a real model, for as long as every model is scripted. */
export function ConnectModel(): ReactNode {
  const { data } = useFresh("configuration_setup", {});
  if (!data?.scripted) return null;
  const connect = (fields: Fields): Promise<unknown> =>
    change("configuration_connect", fields as Input<"configuration_connect">, "configuration_setup", "agents_options");
  return (
    <div className="callout info row">
      <Plug />
      <span className="grow">Your agents run on a script, not a model. {data.obstacle}</span>
      {!data.obstacle && (
        <Action label="Connect a model" action="Connect" look="primary" title="Connect a model" run={connect}>
          <ProviderFields providers={data.providers} />
        </Action>
      )}
    </div>
  );
}

function ProviderFields({ providers }: Pick<Setup, "providers">): ReactNode {
  const [chosen, choose] = useState(providers[0]?.provider ?? "");
  const { model } = providers.find(({ provider }) => provider === chosen) ?? {};
  return (
    <>
      <Choice
        label="Provider"
        name="provider"
        options={providers.map(({ provider, title }) => [provider, title])}
        value={chosen}
        onChange={({ target }) => choose(target.value)}
      />
      {!model && (
        <Text
          label="Address"
          name="baseUrl"
          type="url"
          required
          placeholder="http://127.0.0.1:11434/v1"
          hint="As the server reaches it, including /v1."
        />
      )}
      <Text
        key={`key ${chosen}`}
        label="API key"
        name="apiKey"
        type="password"
        required={Boolean(model)}
        hint="It is saved in a file that only the server can read, and is never shown again."
      />
      <Text key={chosen} label="Model" name="model" required defaultValue={model} hint="The provider's name for it." />
    </>
  );
}
