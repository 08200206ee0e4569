import { type MouseEvent, type ReactNode, use } from "react";
import { OpenCitation } from "./Citations.tsx";

/** Web and mail addresses, and paths on this server. */
const FOLLOWABLE = /^(https?:\/\/|mailto:|\/(?![/\\]))/i;
/** A document's link to another file, or to a place in itself. */
const RELATIVE = /^(#|\.\.?\/|[\w./-]+\.\w+(#|$))/;

/** Where a link leads when that is elsewhere, unless its words are that very address. */
function hiddenDestination(url: URL, words: string): string | undefined {
  if (url.origin === location.origin) return undefined;
  const destination = url.host || url.pathname;
  return `${words.replace(/^https?:\/\//, "")}/`.startsWith(`${destination}/`) ? undefined : destination;
}

/**
 * A link's words are its writer's, so the reader is told where it really leads. A link within a quoted document leads
 * nowhere from here, so only its words are shown. Any other kind is shown as text.
 */
export function Link({ href, words, children }: { href: string; words: string; children: ReactNode }): ReactNode {
  const openCitation = use(OpenCitation);
  if (RELATIVE.test(href) && !FOLLOWABLE.test(href)) return <span title={href}>{children}</span>;
  if (!FOLLOWABLE.test(href) || !URL.canParse(href, location.origin)) {
    return (
      <>
        [{children}]({href})
      </>
    );
  }
  const url = new URL(href, location.origin);
  const destination = hiddenDestination(url, words);
  const passage = url.origin === location.origin && /^#\/passages\/([\w-]+)$/.exec(url.hash)?.[1];

  function onClick(event: MouseEvent<HTMLElement>): void {
    if (!passage || !openCitation || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openCitation({ passage, link: event.currentTarget });
  }

  return (
    <>
      <a href={href} title={passage ? "Show the passage" : href} target="_blank" rel="noreferrer" onClick={onClick}>
        {children}
      </a>
      {destination && (
        <>
          {" "}
          <bdi className="muted">({destination})</bdi>
        </>
      )}
    </>
  );
}
