import { Mail } from "lucide-react";
import type { ReactNode } from "react";
import { Text } from "../controls/Inputs.tsx";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { post } from "../server/rpc.ts";

export function EmailLink(): ReactNode {
  const request = useAction((email: string) => post("/sign-in/email", { email }));
  return (
    <form
      className="email-link aside"
      onSubmit={(event) => {
        event.preventDefault();
        request.mutate(String(new FormData(event.currentTarget).get("email")));
      }}
    >
      <Text label="Email address" name="email" type="email" autoComplete="email" required />
      <button type="submit" className="button" aria-disabled={request.isPending}>
        <Mail /> Email me a sign-in link
      </button>
      <Problem error={request.error} />
      {request.isSuccess && (
        <p className="callout info" role="status">
          If {request.variables} has an account here, a link is on its way. It works for 15 minutes. An account that has
          single sign-on or a passkey gets no link.
        </p>
      )}
    </form>
  );
}
