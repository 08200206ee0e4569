import { type ErrorCode, type ErrorDetails, WardroomError } from "../../../kernel/errors.ts";

/** A call to Slack that failed. It is `inDoubt` if the call may have taken effect. */
export class SlackError extends WardroomError {
  constructor(
    code: ErrorCode,
    message: string,
    /** Slack's own name for the error, if it gave one. */
    readonly reason: string | undefined,
    details?: ErrorDetails,
  ) {
    super(code, message, details);
  }
}

const BAD_TOKEN = `invalid_auth not_authed token_revoked token_expired account_inactive not_allowed_token_type`.split(
  " ",
);
const ABSENT = ["not_in_channel", "channel_not_found", "is_archived"];
/** Slack says of these that part of the call may have succeeded. */
const FAULTS = ["internal_error", "fatal_error", "service_unavailable", "request_timeout"];
/** The workspace is being moved into an organisation, or does not take calls from this network. */
const CLOSED_FOR_NOW = ["team_added_to_org", "org_login_required", "accesslimited"];
const TOO_MANY = ["ratelimited", "rate_limited"];

/** Explains a response with `ok: false`. `needed` is the scope that Slack says is missing. */
export function refusalBySlack(reason: string, needed: string | undefined, tokenKey: string): SlackError {
  if (BAD_TOKEN.includes(reason)) {
    const message = `Slack refuses ${tokenKey} (${reason}). Give Wardroom a valid one: wardroom slack setup`;
    return new SlackError("UNAVAILABLE", message, reason);
  }
  if (reason === "missing_scope") {
    const message = `${tokenKey} lacks the scope ${needed}. Add it in the Slack app's settings, and reinstall the app.`;
    return new SlackError("UNAVAILABLE", message, reason);
  }
  if (ABSENT.includes(reason))
    return new SlackError("NOT_FOUND", `The app is not in the channel, or it is archived (${reason}).`, reason);
  // For a body that is not JSON, such as a proxy's error page, the SDK gives that body as the reason.
  if (!/^\w{1,80}$/.test(reason))
    return new SlackError("UNAVAILABLE", "The answer was not Slack's. Check slack.apiUrl.", undefined, {
      inDoubt: true,
    });
  if (FAULTS.includes(reason))
    return new SlackError("UNAVAILABLE", `Slack had a fault (${reason}).`, reason, { inDoubt: true });
  const code = TOO_MANY.includes(reason) ? "RATE_LIMITED" : CLOSED_FOR_NOW.includes(reason) ? "UNAVAILABLE" : "DENIED";
  return new SlackError(code, `Slack refused it (${reason}).`, reason);
}

/** Returns whether the call failed because the app cannot reach the conversation. */
export function isAbsence(error: unknown): boolean {
  return error instanceof SlackError && error.code === "NOT_FOUND";
}

/** For `catch`: swallows a refusal that another attempt would not change, and throws any other error. */
export function ignoreRefusal(error: unknown): undefined {
  if (error instanceof SlackError && error.code === "DENIED") return undefined;
  throw error;
}
