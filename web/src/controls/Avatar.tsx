import { Bot } from "lucide-react";
import type { ReactNode } from "react";
import { isDraft } from "../agents/address.ts";
import { useAgent, usePerson } from "../server/directory.ts";

/** People are round and agents are square. A name always has the same colour. */
export function Avatar({ name }: { name: string }): ReactNode {
  const agent = useAgent(name) ?? isDraft(name);
  const { avatar, displayName = name } = usePerson(name) ?? {};
  if (avatar) return <img className="avatar" src={avatar} alt="" />;
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0) * 137) % 359, 0);
  return (
    <span className={agent ? "avatar agent" : "avatar"} style={{ "--hue": hue } as object} aria-hidden>
      {agent ? <Bot /> : displayName.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase()}
    </span>
  );
}
