import { Fingerprint, LogIn } from "lucide-react";
import type { ReactNode } from "react";
import { describePasskey } from "../../account/Passkeys.tsx";
import { useSignInState } from "../../account/session.ts";
import { Action } from "../../controls/Action.tsx";
import { Text } from "../../controls/Inputs.tsx";
import { change } from "../../server/cache.ts";
import type { Person, Result } from "../../server/calls.ts";
import { Blank, counted, Loaded, Row, Rows, Section } from "../parts/Layout.tsx";
import { useFresh } from "../parts/reads.ts";

type Passkey = Result<"passkeys_list">["passkeys"][number];

export function describeSignIn({ subject, passkeys }: Person): string {
  return subject ? "Single sign-on" : passkeys ? counted(passkeys, "passkey") : "Login links only";
}

export function SignInMethods({ person: { name, subject } }: { person: Person }): ReactNode {
  const provider = useSignInState().data?.provider;
  const bind = (
    <Action
      label="Bind to sign-on"
      title={`Let an account at ${provider?.name} sign in as ${name}`}
      action="Bind"
      // It is hidden and not removed, so that an open dialog can say that someone else has bound this person first.
      trigger={
        <button type="button" className="button" hidden={!!subject}>
          Bind to sign-on
        </button>
      }
      run={({ subject = "" }) => change("users_bind", { name, subject }, "users_list")}
    >
      <Text
        label="Subject"
        name="subject"
        required
        hint="The account's sub claim. The sign-in page shows it to someone who is refused."
      />
      <p>That account gets all of {name}'s rooms, and the provider then decides their groups and role.</p>
    </Action>
  );
  const none = <Blank title="Login links only">{name} has no passkey, and does not use single sign-on.</Blank>;
  const binding = subject ? [<Binding key="binding" name={name} subject={subject} />] : [];
  return (
    <Section title="Sign-in" actions={provider && bind}>
      <Loaded from={useFresh("passkeys_list", { name })}>
        {({ passkeys }) => (
          <Rows empty={none}>{[...binding, ...passkeys.map((it) => <PasskeyRow key={it.id} {...it} />)]}</Rows>
        )}
      </Loaded>
    </Section>
  );
}

function Binding({ name, subject }: { name: string; subject: string }): ReactNode {
  return (
    <Row
      icon={<LogIn />}
      title="Single sign-on"
      detail={
        <>
          As the subject <code>{subject}</code>
        </>
      }
    >
      <Action
        label="Unbind"
        title={`Unbind ${name}`}
        run={() => change("users_unbind", { name }, "users_list", "tokens_list", "passkeys_list")}
      >
        <p>
          That account no longer signs in as {name}. Their sessions, tokens, passkeys and connected apps end at once.
        </p>
      </Action>
    </Row>
  );
}

function PasskeyRow(passkey: Passkey): ReactNode {
  return (
    <Row icon={<Fingerprint />} title={passkey.name} detail={describePasskey(passkey)}>
      <Action
        label="Remove"
        title={`Remove ${passkey.name}`}
        run={() => change("passkeys_remove", { id: passkey.id }, "passkeys_list", "users_list")}
      >
        <p>It no longer signs anyone in. Sessions that it opened stay until you revoke them.</p>
      </Action>
    </Row>
  );
}
