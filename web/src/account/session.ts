import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { isPushed, stopWebPush } from "../notifications/device.ts";
import { post } from "../server/rpc.ts";

interface SignInState {
  provider?: { name: string; url: string };
  passkeys: boolean;
  /** Sign-in links are sent by email. */
  email?: boolean;
  /** Why the last sign-on failed. */
  problem?: string;
  /** The id of this browser's session. */
  session?: string;
  /** Whether this browser's person could get back in without a login link from an admin. */
  canSignInAgain?: boolean;
}

export function readSignInState(): Promise<SignInState> {
  return post("/sign-in") as Promise<SignInState>;
}

export function useSignInState(): UseQueryResult<SignInState> {
  return useQuery({ queryKey: ["sign-in"], queryFn: readSignInState, gcTime: 0 });
}

export async function signOut(): Promise<void> {
  // The next person at this browser must not get these notifications, but a failure must not keep anyone signed in.
  if (isPushed()) await stopWebPush().catch(console.warn);
  await post("/logout");
  leave("signed out");
}

const ENDED = "session ended";
let leaving = false;

/** True on the first page after a session has ended by itself. */
export const hasEnded = !!sessionStorage.getItem(ENDED);
sessionStorage.removeItem(ENDED);

/** Loads the app afresh, so that nothing which was read stays in the tab. Only signing out drops what is unsent. */
export function leave(why: "ended" | "signed out"): void {
  if (why === "signed out") {
    sessionStorage.clear();
    location.replace("/");
  } else if (!leaving) {
    sessionStorage.setItem(ENDED, "yes");
    location.reload();
  }
  leaving = true;
}
