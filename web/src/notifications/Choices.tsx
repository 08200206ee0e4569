import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useSetting } from "../controls/setting.ts";
import { change, useRead } from "../server/cache.ts";
import type { Input } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

type Choice = Input<"push_choose">;

const kinds = [
  ["approval", "Approvals that wait"],
  ["mention", "Mentions and direct messages"],
  ["budget", "Budget notices"],
] as const;
const titles = { push: "Push", email: "Email" };

/** What this person gets while they are away. The server keeps it, so it holds for all their devices. */
export function Choices(): ReactNode {
  const { email } = useDirectory().me;
  const { data } = useRead("push_status", {}, { staleTime: 0 });
  if (!data) return null;
  const ways = [
    ...(data.available || data.webPush ? (["push"] as const) : []),
    ...(data.sendsEmail && email ? (["email"] as const) : []),
  ];
  if (ways.length === 0) return null;
  return (
    <section>
      <h2>What you get</h2>
      {data.sendsEmail && (
        <p className="muted">
          {email
            ? `Mail goes to ${email} while you are away. It holds only a link.`
            : "You get no mail, because you have no email address here. An admin can set one."}
        </p>
      )}
      <table>
        <thead>
          <tr>
            <th scope="col">
              <span className="unseen">Kind</span>
            </th>
            {ways.map((way) => (
              <th key={way} scope="col">
                {titles[way]}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {kinds.map(([kind, label]) => (
            <tr key={kind}>
              <th scope="row">{label}</th>
              {ways.map((way) => (
                <Cell key={way} way={way} kind={kind} wanted={data.choices[way][kind]} label={label} />
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function Cell({ label, ...choice }: Choice & { label: string }): ReactNode {
  const { value, choose, error } = useSetting(choice.wanted, (wanted) =>
    change("push_choose", { ...choice, wanted }, "push_status"),
  );
  return (
    <td>
      <input
        type="checkbox"
        aria-label={`${label} by ${choice.way}`}
        checked={value}
        onChange={({ target }) => choose(target.checked)}
      />
      <Problem error={error} />
    </td>
  );
}
