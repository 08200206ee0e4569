import type { ReactNode } from "react";
import { NewToken } from "../account/NewToken.tsx";
import { nameOfToken, RotateToken, TokenDetail, tokenKinds } from "../account/TokenParts.tsx";
import { Action } from "../controls/Action.tsx";
import { change } from "../server/cache.ts";
import { useAgent } from "../server/directory.ts";
import { Blank, Loaded, Row, Rows, Section } from "./parts/Layout.tsx";
import { useFresh } from "./parts/reads.ts";

export function Tokens({ name }: { name: string }): ReactNode {
  const agent = useAgent(name);
  const none = (
    <Blank title="No tokens">
      {agent
        ? "An agent needs one only if it connects by itself."
        : "A token lets a script or a model client act as this person."}
    </Blank>
  );
  return (
    <Section title={agent ? "Tokens" : "Tokens and sessions"} actions={<NewToken name={name} />}>
      <Loaded from={useFresh("tokens_list", { name })}>
        {({ tokens }) => (
          <Rows empty={none}>
            {tokens.map((token) => (
              <Row
                key={token.id}
                icon={tokenKinds[token.kind].icon}
                title={nameOfToken(token)}
                tags={<code className="muted">{token.id}</code>}
                detail={<TokenDetail {...token} />}
              >
                <RotateToken token={token} holder={name} />
                <Action
                  label="Revoke"
                  title={`Revoke ${nameOfToken(token)}`}
                  run={() => change("tokens_revoke", { id: token.id }, "tokens_list")}
                >
                  <p>It stops working at once, and its open streams end.</p>
                </Action>
              </Row>
            ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}
