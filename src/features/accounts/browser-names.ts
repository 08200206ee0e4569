import type { IncomingHttpHeaders } from "node:http";

// The first match wins, because Edge also calls itself Chrome, Chrome also Safari, and Android also Linux.
const browsers = {
  Edge: /Edg\w*\//,
  Opera: /OPR\//,
  Firefox: /Firefox|FxiOS/,
  Chrome: /Chrom|CriOS/,
  Safari: /Safari/,
};
const systems = {
  iPhone: /iPhone/,
  iPad: /iPad/,
  Android: /Android/,
  ChromeOS: /CrOS/,
  Windows: /Windows/,
  macOS: /Macintosh/,
  Linux: /Linux/,
};

/** Returns a name for a session, such as "Firefox on Linux". None of the header's own text is kept. */
export function browserName({ "user-agent": userAgent = "" }: IncomingHttpHeaders): string | undefined {
  const names = [browsers, systems].flatMap(
    (known) => Object.entries(known).find(([, pattern]) => pattern.test(userAgent))?.[0] ?? [],
  );
  return names.join(" on ") || undefined;
}
