import {
  type Logger,
  LogLevel,
  type WebAPICallResult,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import { type Clock, SECOND, sleep } from "../../../kernel/clock.ts";
import { fetchOutside } from "../../../kernel/outbound/fetch.ts";
import type { SlackConfig } from "../config.ts";
import { refusalBySlack, SlackError } from "./errors.ts";

const PAGE_SIZE = 200;
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];

/** Who the bot token is. */
export interface Installation {
  user: string;
  bot: string | undefined;
  team: string;
  enterprise: string | undefined;
}

const nothing = (): void => {};

/** The SDK would print to the console. Each failure reaches Wardroom's own log as an error instead. */
export const silentLogger: Logger = {
  ...{ debug: nothing, info: nothing, warn: nothing, error: nothing },
  ...{ setLevel: nothing, setName: nothing, getLevel: () => LogLevel.ERROR },
};

/** The SDK's own retries are off, because only the caller knows whether a call may be repeated. */
export function clientOptions({ apiUrl, timeoutSeconds }: SlackConfig): WebClientOptions {
  return {
    slackApiUrl: apiUrl,
    timeout: Math.ceil(timeoutSeconds * SECOND),
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (url, init) => fetchOutside(String(url), init as RequestInit),
  };
}

/** Turns an error of the SDK into one that names its cause. `tokenKey` is the setting that holds the call's token. */
export function asSlackError(error: unknown, tokenKey = "slack.botToken"): SlackError {
  if (error instanceof WebAPIPlatformError)
    return refusalBySlack(String(error.data.error), (error.data as { needed?: string }).needed, tokenKey);
  if (error instanceof WebAPIRateLimitedError) {
    const retryAfterMs = error.retryAfter * SECOND;
    return new SlackError("RATE_LIMITED", "Slack asked Wardroom to slow down (429).", "ratelimited", { retryAfterMs });
  }
  if (error instanceof WebAPIHTTPError)
    return new SlackError("UNAVAILABLE", `Slack answered HTTP ${error.statusCode}.`, undefined, { inDoubt: true });
  const cause = error instanceof WebAPIRequestError ? error.original : error;
  const inDoubt = !NEVER_SENT.includes(Object(Object(cause).cause).code);
  return new SlackError("UNAVAILABLE", "Slack cannot be reached, or did not answer in time.", undefined, {
    cause,
    inDoubt,
  });
}

/** Calls Slack's Web API as the app's bot, with the settings that are current at each call. */
export class SlackClient {
  readonly #closing = new AbortController();
  #current: { settings: SlackConfig; web: WebClient; installation?: Installation } | undefined;

  constructor(
    private readonly settings: () => SlackConfig,
    private readonly clock: Clock,
  ) {}

  /** Makes one attempt, and throws a `SlackError` if it fails. */
  async call<Result>(request: (web: WebClient) => Promise<Result>): Promise<Result> {
    try {
      return await request(this.#connection().web);
    } catch (error) {
      throw asSlackError(error);
    }
  }

  /** Yields each page of a list. It waits out a 429 itself, because a long list that began anew might never end. */
  async *pages<Page extends WebAPICallResult>(
    request: (web: WebClient, page: { limit: number; cursor?: string }) => Promise<Page>,
  ): AsyncGenerator<Page> {
    for (let cursor: string | undefined; cursor !== ""; ) {
      this.#closing.signal.throwIfAborted();
      try {
        const page = await this.call((web) => request(web, { limit: PAGE_SIZE, ...(cursor && { cursor }) }));
        cursor = page.response_metadata?.next_cursor ?? "";
        yield page;
      } catch (error) {
        if (!(error instanceof SlackError && error.retryAfterMs)) throw error;
        await sleep(this.clock, error.retryAfterMs, this.#closing.signal);
      }
    }
  }

  async installation(): Promise<Installation> {
    const connection = this.#connection();
    if (connection.installation) return connection.installation;
    const { user_id = "", bot_id, team_id = "", enterprise_id } = await this.call((web) => web.auth.test());
    connection.installation = { user: user_id, bot: bot_id, team: team_id, enterprise: enterprise_id };
    return connection.installation;
  }

  /** Returns whether the app itself wrote this message. It knows only once `installation` has resolved. */
  isOwn({ user, bot_id }: { user?: string | undefined; bot_id?: string | undefined }): boolean {
    const own = this.#current?.installation;
    return own !== undefined && (user === own.user || (bot_id !== undefined && bot_id === own.bot));
  }

  /** Ends the lists that are being read. */
  close(): void {
    this.#closing.abort(new SlackError("UNAVAILABLE", "Wardroom is stopping.", undefined));
  }

  #connection() {
    const settings = this.settings();
    if (this.#current?.settings !== settings) {
      // No call may wait in the SDK's queue, where its timeout would not be running yet.
      const options = { ...clientOptions(settings), logger: silentLogger, maxRequestConcurrency: Infinity };
      this.#current = { settings, web: new WebClient(settings.botToken, options) };
    }
    return this.#current;
  }
}
