import { issueLoginLink } from "../../features/accounts/login-links.ts";
import { anyoneSignedIn } from "../../features/accounts/sessions.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { NO_PROVENANCE } from "../../kernel/gate/provenance.ts";
import { addPerson, findPrincipal, principalRow } from "../../kernel/identity/principals.ts";
import { joinDefaultRooms } from "../../kernel/rooms/directory.ts";
import { postNotice } from "../../kernel/rooms/events.ts";
import { createRoom } from "../../kernel/rooms/rooms.ts";
import type { Tx } from "../../kernel/store/transaction.ts";

const ROOM = "general";

const examples: Record<string, string> = {
  docs: "`@docs how do approvals work?`",
  notes: "`@notes remember that the launch is on Friday`",
};

/** Creates the first admin and a first room, which everyone joins. Returns a login link until someone has signed in. */
export function welcome(core: Core): Promise<string | undefined> {
  const { firstAdmin: name, agents } = core.config.current;
  return core.store.write(async (tx) => {
    if (!name || (await anyoneSignedIn(tx))) return undefined;
    if (!(await principalRow(tx, name))) {
      await addPerson(tx, name, { admin: true });
      await joinDefaultRooms(tx, name);
      await openFirstRoom(tx, name, Object.keys(agents));
    }
    if ((await findPrincipal(tx, core.config.current, name))?.kind !== "person") return undefined;
    core.audit.record(
      tx,
      { actor: "operator", via: "operator", asker: null, job: null, capability: "users_link", input: "" },
      "ok",
    );
    return (await issueLoginLink(core, tx, name)).link;
  });
}

async function openFirstRoom(tx: Tx, owner: string, agents: string[]): Promise<void> {
  const provenance = JSON.stringify(NO_PROVENANCE);
  const room = { name: ROOM, owner, joinable: 1, isDefault: 1, ceiling: "internal", provenance } as const;
  if (!(await createRoom(tx, room, agents))) return;
  const tries = Object.entries(examples).flatMap(([agent, example]) => (agents.includes(agent) ? [example] : []));
  const text = `Welcome. Mention an agent to give it a job${tries.length > 0 ? `: try ${tries.join(" or ")}` : ""}.`;
  await postNotice(tx, { room: ROOM, text, detail: { kind: "room" } });
}
