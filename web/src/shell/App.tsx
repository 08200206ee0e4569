export { SignedOut as App } from "./SignedOut.tsx";
