import type { ReactNode } from "react";
import { change, useRead } from "../server/cache.ts";
import { End, FRESH, Holding, Holdings } from "./Holdings.tsx";
import { NewToken } from "./NewToken.tsx";
import { useSignInState } from "./session.ts";
import { nameOfToken, RotateToken, type Token, TokenDetail, tokenKinds } from "./TokenParts.tsx";

export function Tokens(): ReactNode {
  const read = useRead("tokens_list", {}, FRESH);
  const current = useSignInState().data?.session;
  const rowsOf = (...kinds: Token["kind"][]): ReactNode[] | undefined =>
    read.data?.tokens
      .filter(({ kind }) => kinds.includes(kind))
      .map((token) => <TokenRow key={token.id} token={token} isCurrent={token.id === current} />);
  return (
    <>
      <Holdings
        title="Tokens"
        about="For scripts and model clients."
        action={<NewToken />}
        read={read}
        rows={rowsOf("api", "model")}
      >
        You have no tokens.
      </Holdings>
      <Holdings
        title="Sessions"
        about="Where you are signed in."
        read={read}
        rows={rowsOf("session", "login", "pass")}
      />
    </>
  );
}

function TokenRow({ token, isCurrent }: { token: Token; isCurrent: boolean }): ReactNode {
  const name = nameOfToken(token);
  return (
    <Holding icon={tokenKinds[token.kind].icon} name={name} detail={<TokenDetail {...token} />}>
      <RotateToken token={token} holder="you" />
      {isCurrent ? (
        <span className="pill good">This browser</span>
      ) : (
        <End verb="Revoke" what={name} run={() => change("tokens_revoke", { id: token.id }, "tokens_list")}>
          Whatever holds it loses access at once.
        </End>
      )}
    </Holding>
  );
}
