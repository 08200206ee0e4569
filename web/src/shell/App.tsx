import { useQuery } from "@tanstack/react-query";
import { WifiOff } from "lucide-react";
import { lazy, type ReactNode, Suspense, useEffect, useMemo, useRef } from "react";
import { leave } from "../account/session.ts";
import { useDefaultZone } from "../account/zone.ts";
import { NotSent } from "../composer/NotSent.tsx";
import { Boundary } from "../controls/Boundary.tsx";
import { Problem } from "../controls/Problem.tsx";
import { RoomPage } from "../rooms/RoomPage.tsx";
import { refresh, useRead } from "../server/cache.ts";
import type { Me } from "../server/calls.ts";
import { DirectoryContext } from "../server/directory.ts";
import { useLive } from "../server/live.ts";
import { isSignedOut, rpc } from "../server/rpc.ts";
import { outage } from "../server/stream.ts";
import { followInTurn } from "../server/turns.ts";
import { AwaitingHooks } from "../surface/say.ts";
import { Broken } from "./Broken.tsx";
import { Home } from "./Home.tsx";
import { Navigation } from "./Navigation.tsx";
import { Overlays } from "./Overlays.tsx";
import { findPage, maySee } from "./page.ts";
import { pages } from "./pages.ts";
import { useRoute } from "./route.ts";
import { Shortcuts } from "./shortcuts.ts";

const SignIn = lazy(() => import("../account/SignIn.tsx"));
const PasskeyOffer = lazy(() => import("../account/PasskeyOffer.tsx"));
const Consent = lazy(() => import("../account/Consent.tsx"));
const Exposed = lazy(() => import("../surface/Exposed.tsx"));

export function App(): ReactNode {
  const route = useRoute();
  const { data: me, error } = useQuery({
    queryKey: ["users_me"],
    queryFn: () => rpc("users_me", {}).catch((error) => (isSignedOut(error) ? null : Promise.reject(error))),
    // Another tab may have signed in, or out, or in as someone else.
    refetchOnWindowFocus: "always",
  });
  const first = useRef<string>(undefined);
  first.current ??= me?.name;
  if (me !== undefined && me?.name !== first.current) return void leave("ended");
  if (me === null)
    return (
      <Suspense>
        <SignIn />
      </Suspense>
    );
  if (me && route.page === "other" && route.path[0] === "authorize")
    return (
      <Suspense key={location.hash}>
        <Consent me={me} />
      </Suspense>
    );
  return me ? <Workspace me={me} /> : <Unreachable error={error} />;
}

function Workspace({ me }: { me: Me }): ReactNode {
  useEffect(followInTurn, []);
  useDefaultZone(me);
  const route = useRoute();
  const lost = useLive(outage);
  // Another device may have muted a room.
  const listed = useRead("rooms_list", {}, { refetchOnWindowFocus: "always" });
  // The stream does not announce a change of configuration.
  const configured = useRead("agents_list", {}, { refetchOnWindowFocus: "always" });
  const [rooms, agents] = [listed.data?.rooms, configured.data?.agents];
  const users = useRead("users_list", {}, { refetchOnWindowFocus: "always" }).data?.users;
  const people = useMemo(() => new Map(users?.map((person) => [person.name, person])), [users]);
  const directory = useMemo(() => rooms && agents && { me, rooms, agents, people }, [me, rooms, agents, people]);
  if (!directory) return <Unreachable error={listed.error ?? configured.error} />;

  const room = route.page === "room" ? directory.rooms.find(({ name }) => name === route.room) : undefined;
  const path = route.page === "other" ? route.path : [];
  const page = findPage(pages, path);
  return (
    <DirectoryContext value={directory}>
      <div role="status">
        {lost && (
          <p className="banner">
            <WifiOff /> Connection lost. {lost.refusal} Reconnecting…
          </p>
        )}
        <NotSent />
      </div>
      <Suspense>{me.offerPasskey && <PasskeyOffer />}</Suspense>
      <div className="workspace">
        <aside className="sidebar" aria-label="Sidebar">
          <Navigation />
        </aside>
        {room && route.page === "room" ? (
          <RoomPage key={room.name} room={room} thread={route.thread} />
        ) : page && maySee(me, page) ? (
          <Boundary key={page.path} fallback={<Broken />}>
            <Suspense fallback={<main className="pane" />}>
              <page.View rest={path.slice(1)} />
            </Suspense>
          </Boundary>
        ) : (
          <Home missing={route.page === "room" ? route.room : undefined} />
        )}
      </div>
      <Shortcuts />
      <Overlays />
      <Suspense fallback={<AwaitingHooks />}>
        {directory.agents.some(({ usesTabs }) => usesTabs) && <Exposed />}
      </Suspense>
    </DirectoryContext>
  );
}

function Unreachable({ error }: { error: Error | null }): ReactNode {
  return (
    <main className="empty">
      <Problem error={error} retry={() => refresh({})} />
    </main>
  );
}
