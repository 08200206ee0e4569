import { LogOut } from "lucide-react";
import type { ReactNode } from "react";
import { ActionForm } from "../controls/Action.tsx";
import { Dialog } from "../controls/Dialog.tsx";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { useDirectory } from "../server/directory.ts";
import { readSignInState, signOut } from "./session.ts";

/** Signs out at once, unless the person would have no way back in. */
export function SignOut({ look }: { look: "button" | "icon" }): ReactNode {
  const attempt = useAction(async () => {
    if ((await readSignInState()).canSignInAgain === false) return "would be locked out";
    return signOut();
  });
  return (
    <>
      <button type="button" className={look} aria-label="Sign out" title="Sign out" onClick={() => attempt.mutate()}>
        <LogOut /> {look === "button" && "Sign out"}
      </button>
      {(attempt.data || attempt.error) && (
        <Dialog title="Sign out?" closed={attempt.reset}>
          {(close) => (
            <ActionForm action="Sign out anyway" run={signOut} close={close}>
              {attempt.error ? <Problem error={attempt.error} /> : <Warning close={close} />}
            </ActionForm>
          )}
        </Dialog>
      )}
    </>
  );
}

function Warning({ close }: { close(): void }): ReactNode {
  const { name, admin, offerPasskey } = useDirectory().me;
  return (
    <>
      <p className="callout warn">You have no other way to sign in, so you will need a new login link to come back.</p>
      <p>
        {admin
          ? "Ask another admin for one, or run this beside the server's configuration:"
          : "An admin can make you one."}
      </p>
      {admin && <pre>wardroom user link {name}</pre>}
      {offerPasskey && (
        <p>
          Or {/* biome-ignore lint/a11y/useValidAnchor: it leads to a page, and the dialog must not stay over that */}
          <a href="#/account" onClick={close}>
            add a passkey
          </a>{" "}
          first, and you will not need a link.
        </p>
      )}
    </>
  );
}
