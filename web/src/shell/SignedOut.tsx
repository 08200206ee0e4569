import type { ReactNode } from "react";

export function SignedOut(): ReactNode {
  const expired = new URLSearchParams(location.search).get("login") === "expired";
  return (
    <main className="empty">
      <img src="/icon.svg" alt="" width={44} height={44} />
      <h1>{expired ? "That link no longer works" : "Sign in to Wardroom"}</h1>
      <p>
        {expired ? "A login link works once, and for a day." : "You sign in by opening a one-time link."} To get one,
        ask whoever runs this server, or run this beside its configuration:
      </p>
      <pre>wardroom user link NAME</pre>
    </main>
  );
}
