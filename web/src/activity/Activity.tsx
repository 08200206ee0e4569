import { type InfiniteData, type UseInfiniteQueryResult, useInfiniteQuery } from "@tanstack/react-query";
import { AtSign, CheckCheck, type LucideIcon, MessagesSquare } from "lucide-react";
import type { ReactNode } from "react";
import { Name } from "../controls/Name.tsx";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { Tabs } from "../controls/Tabs.tsx";
import { countsIn, isUnseen, useUnread } from "../rooms/unread.ts";
import { readable } from "../search/excerpt.ts";
import { Finding } from "../search/Finding.tsx";
import { refresh } from "../server/cache.ts";
import type { Result, RoomEvent } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import type { PageProps } from "../shell/page.ts";
import { roomLink } from "../shell/route.ts";
import { FollowButton } from "./Follow.tsx";

const [MENTIONS, THREADS] = ["#/activity", "#/activity/threads"];

/** Nothing is kept once the page is left, since a message may be gone by the next time. */
const PAGED = { initialPageParam: undefined as number | undefined, gcTime: 0 };

export function Activity({ rest: [part] }: PageProps): ReactNode {
  const rooms = [...useUnread().values()].filter(({ unread }) => unread);
  const markAll = useAction(async () => {
    for (const { room, newest } of rooms) await rpc("rooms_seen", { room, id: newest });
    await refresh({ queryKey: ["rooms_unread"] });
  });
  const threads = rooms.flatMap((it) => it.threads).filter(({ unread }) => unread).length;
  const tabs: [string, ReactNode][] = [
    [MENTIONS, "Mentions"],
    [THREADS, threads > 0 ? `Threads (${threads} new)` : "Threads"],
  ];
  return (
    <main className="pane">
      <PageHeader icon={<AtSign />} title="Mentions and threads">
        <span className="grow" />
        <button
          type="button"
          className="button small"
          aria-label="Mark all as read"
          aria-disabled={rooms.length === 0}
          onClick={() => markAll.mutate()}
        >
          <CheckCheck /> <span className="roomy">Mark all as read</span>
        </button>
      </PageHeader>
      <Tabs label="Mentions and threads" tabs={tabs} current={part === "threads" ? THREADS : MENTIONS} />
      <div className="findings">
        <div className="stack">
          <Problem error={markAll.error} />
          {part === "threads" ? <Threads /> : <Mentions />}
        </div>
      </div>
    </main>
  );
}

function Mentions(): ReactNode {
  const unread = useUnread();
  const query = useInfiniteQuery({
    ...PAGED,
    queryKey: ["rooms_mentions"],
    queryFn: ({ pageParam: before }) => rpc("rooms_mentions", { before }),
    getNextPageParam: ({ results, more }) => (more ? results.at(-1)?.id : undefined),
  });
  const items = query.data?.pages
    .flatMap(({ results }) => results)
    .map((found) => (
      <li key={found.id}>
        <Finding {...found} link={roomLink(found.room, found.thread, found.id)} news={isUnseen(unread, found) && "new"}>
          <span className="preview-text">{readable(found.excerpt, "")}</span>
        </Finding>
      </li>
    ));
  return (
    <>
      <Listing label="Mentions" icon={AtSign} empty="Nobody has mentioned you yet" query={query} items={items}>
        When someone writes your name with an @, the message appears here.
      </Listing>
      {query.data?.pages.at(-1)?.partial && (
        <p className="muted">Some mentions may be missing. Search finds the rest.</p>
      )}
    </>
  );
}

function Threads(): ReactNode {
  const query = useInfiniteQuery({
    ...PAGED,
    queryKey: ["rooms_threads"],
    queryFn: ({ pageParam: before }) => rpc("rooms_threads", { before }),
    getNextPageParam: ({ threads, more }) => (more ? threads.at(-1)?.latest.id : undefined),
  });
  const items = query.data?.pages.flatMap(({ threads }) => threads).map((it) => <Thread key={it.root.id} {...it} />);
  return (
    <Listing label="Threads" icon={MessagesSquare} empty="You follow no thread" query={query} items={items}>
      You follow the threads that you start, write in or are mentioned in. To follow another, open it and choose Follow.
    </Listing>
  );
}

function Thread({ root, latest, replies }: Result<"rooms_threads">["threads"][number]): ReactNode {
  const place = { room: root.room, thread: root.id };
  const unread = countsIn(useUnread(), place)?.unread;
  return (
    <li className="followed">
      <Finding {...root} at={latest.at} link={roomLink(root.room, root.id)} news={!!unread && `${unread} new`}>
        <span className="preview-text">{previewOf(root)}</span>
        {replies > 0 && (
          <span className="muted preview-text">
            {replies} {replies === 1 ? "reply" : "replies"} · <Name handle={latest.sender} />: {previewOf(latest)}
          </span>
        )}
      </Finding>
      <FollowButton {...place} isFollowing />
    </li>
  );
}

function previewOf({ text, deleted, attachments = [] }: RoomEvent): string {
  return deleted ? "This message was deleted." : readable(text, "") || attachments.map(({ name }) => name).join(", ");
}

interface ListingProps {
  label: string;
  icon: LucideIcon;
  /** The heading and, as `children`, the advice for when there is nothing to list. */
  empty: string;
  children: ReactNode;
  query: UseInfiniteQueryResult<InfiniteData<unknown>>;
  items: ReactNode[] | undefined;
}

function Listing({ label, icon: Icon, empty, children, query, items }: ListingProps): ReactNode {
  return (
    <>
      <Problem error={query.error} retry={query.refetch} />
      {!!items?.length && (
        <ul className="people" aria-label={label}>
          {items}
        </ul>
      )}
      {query.hasNextPage && (
        <button type="button" className="button" onClick={() => query.fetchNextPage({ cancelRefetch: false })}>
          Show older ones
        </button>
      )}
      {items?.length === 0 && (
        <div className="empty">
          <Icon />
          <h2>{empty}</h2>
          <p>{children}</p>
        </div>
      )}
    </>
  );
}
