import "./doorway.css";
import { Fingerprint, LogIn } from "lucide-react";
import type { ReactNode } from "react";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { signInByPasskey } from "./ceremonies.ts";
import { EmailLink } from "./EmailLink.tsx";
import { hasEnded, useSignInState } from "./session.ts";

export default function SignIn(): ReactNode {
  const { data, error, refetch, isPending } = useSignInState();
  const passkey = useAction(signInByPasskey, {
    onSuccess() {
      // Afresh, so that nothing is left of whoever was signed in before.
      history.replaceState(null, "", `/${location.hash}`);
      location.reload();
    },
  });
  if (isPending) return null;

  const { provider, passkeys, email, problem } = data ?? {};
  const expired = new URLSearchParams(location.search).get("login") === "expired";
  const forClient = location.hash.startsWith("#/authorize?");
  return (
    <main className="doorway centred">
      <title>Sign in · Wardroom</title>
      <img src="/icon.svg" alt="" width={44} height={44} />
      <h1>{expired ? "That link no longer works" : "Sign in to Wardroom"}</h1>
      {hasEnded && <p>Your session has ended. What you had typed stays in this tab until you sign in again.</p>}
      {expired && <p>A login link works once, and for a day at most.</p>}
      {forClient && <p>An app asks to connect. You will see what it gets before you decide.</p>}
      <Problem error={error} retry={refetch} />
      <Problem error={passkey.error ?? (problem ? new Error(problem) : null)} />
      {provider && (
        <a className="button primary" href={`${provider.url}?${new URLSearchParams({ next: location.hash })}`}>
          <LogIn /> Continue with {provider.name}
        </a>
      )}
      {passkeys && (
        <button
          type="button"
          className={provider ? "button" : "button primary"}
          aria-disabled={passkey.isPending}
          onClick={() => passkey.mutate()}
        >
          <Fingerprint /> Sign in with a passkey
        </button>
      )}
      {email && <EmailLink />}
      {data && !provider && !email && (
        <>
          <p className={passkeys ? "aside" : undefined}>
            {passkeys ? "No passkey yet? Open a one-time login link" : "Open a one-time login link"}
            {forClient && " in another tab, then come back here"}. To get one, ask whoever runs this server, or run this
            beside its configuration:
          </p>
          <pre>wardroom user link NAME</pre>
        </>
      )}
    </main>
  );
}
