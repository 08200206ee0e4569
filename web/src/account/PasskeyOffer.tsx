import "./offer.css";
import { Fingerprint } from "lucide-react";
import { type ReactNode, useState } from "react";
import { AddPasskey } from "./AddPasskey.tsx";

/** Kept for the tab alone. Signing out clears it, so the offer returns at the next sign-in. */
const DECLINED = "passkey declined";

export default function PasskeyOffer(): ReactNode {
  const [declined, setDeclined] = useState(DECLINED in sessionStorage);
  function decline(): void {
    sessionStorage.setItem(DECLINED, "yes");
    setDeclined(true);
  }
  if (declined) return null;
  return (
    <section className="passkey-offer" aria-label="Stay able to sign in">
      <Fingerprint />
      <p>Your login link is used up. With a passkey, you can sign in again without one.</p>
      <div className="row">
        <AddPasskey look="small" />
        <button type="button" className="link quiet" onClick={decline}>
          Not now
        </button>
      </div>
    </section>
  );
}
