import type { ReactNode } from "react";
import { Choice } from "../controls/Inputs.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useSetting } from "../controls/setting.ts";
import { change } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { browserZone } from "./zone.ts";

export function TimeZone(): ReactNode {
  const { timezone = browserZone } = useDirectory().me;
  const { value, choose, error } = useSetting(timezone, (zone) =>
    change("users_timezone", { timezone: zone }, "users_me"),
  );
  return (
    <section className="stack">
      <Choice
        label="Time zone"
        hint="Agents use it to work out what you mean by “today” or “at nine”."
        options={[...new Set([timezone, value, "UTC", ...Intl.supportedValuesOf("timeZone")])].sort()}
        value={value}
        onChange={({ target }) => choose(target.value)}
      />
      <Problem error={error} />
    </section>
  );
}
