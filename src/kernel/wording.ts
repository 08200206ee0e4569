// How money, rooms and moments are put into words, by the server's notices and by the web app alike.

const usd = { style: "currency", currency: "USD" } as const;
let formats: Record<"cents" | "fine", Intl.NumberFormat> | undefined;

/** Shows cents, and three significant digits of an amount under a dollar, since most jobs cost less than a cent. */
export function formatUsd(amount: number): string {
  formats ??= {
    cents: new Intl.NumberFormat("en-US", usd),
    fine: new Intl.NumberFormat("en-US", { ...usd, maximumSignificantDigits: 3 }),
  };
  const fine = formats.fine.format(amount);
  return /\.\d{3}/.test(fine) ? fine : formats.cents.format(amount);
}

/** A private room's name joins its two members with `~`, and is not meant to be read. */
export function describeRoom(name: string): string {
  const [first, second] = name.split("~");
  return second ? `the private room of ${first} and ${second}` : `the room ${name}`;
}

/** For a text that cannot be adapted to each reader, as the app's own times are. It names the zone. */
export function describeMoment(at: number | string, timeZone: string): string {
  const day = new Date(at).toLocaleDateString("en-GB", { timeZone, day: "numeric", month: "long" });
  return `${day} at ${new Date(at).toLocaleTimeString("en-GB", { timeZone, timeStyle: "short" })} (${timeZone})`;
}

const PERIOD_UNITS: Record<string, string> = { s: "second", m: "minute", h: "hour", d: "day" };

/** Returns a period such as `7d` in words. */
export function periodInWords(period: string): string {
  const count = Number.parseInt(period, 10);
  return `${count} ${PERIOD_UNITS[period.slice(-1)]}${count === 1 ? "" : "s"}`;
}
