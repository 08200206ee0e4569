import type { MouseEvent, ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Name } from "../controls/Name.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Markdown } from "../messages/Markdown.tsx";
import { useDirectory } from "../server/directory.ts";
import { type Live, useLive } from "../server/live.ts";
import { withMention } from "./addressing.ts";
import { Files } from "./Files.tsx";
import { discard, takeBack, tryAgain } from "./send.ts";
import type { Outgoing, Unsent } from "./unsent.ts";

const ACTIONS = { "Try again": tryAgain, Edit: takeBack, Discard: discard };

/** The messages that are on their way, under those that have arrived. */
export function Queue({ unsent }: { unsent: Live<Unsent> }): ReactNode {
  const { me } = useDirectory();
  const { queue } = useLive(unsent);
  const isStuck = queue.some(({ problem }) => problem);

  function act({ currentTarget }: MouseEvent, action: typeof discard, message: Outgoing): void {
    currentTarget.closest(".conversation")?.querySelector<HTMLElement>(".composer textarea")?.focus();
    action(unsent, message);
  }

  return queue.map((message) => (
    <article key={message.key} className={isStuck ? "message outgoing stuck" : "message outgoing"}>
      <Avatar name={me.name} />
      <div className="byline">
        <strong className="clip">
          <Name handle={me.name} />
        </strong>
        <span className="muted">
          {message.problem ? "Not sent" : isStuck ? "Waiting for the message above" : "Sending…"}
        </span>
      </div>
      <Markdown text={withMention(message.text, message.steers ? undefined : message.asks)} isTyped />
      <Files files={message.files} />
      {message.problem && (
        <>
          <Problem error={new Error(message.problem)} />
          <div className="row after">
            {Object.entries(ACTIONS).map(([label, action]) => (
              <button key={label} type="button" className="link" onClick={(event) => act(event, action, message)}>
                {label}
              </button>
            ))}
          </div>
        </>
      )}
    </article>
  ));
}
