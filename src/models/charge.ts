import { SECOND } from "../clock.ts";
import type { Answer } from "./answer.ts";
import type { Charge } from "./ledger.ts";
import type { Plan } from "./plan.ts";
import { costOf } from "./prices.ts";

/** For reasoning that a stream does not show, and for words that were on their way when it ended. */
const UNSEEN_TOKENS_PER_SECOND = 500;
const UNSEEN_TOKENS = 256;

/** What a request that ran for `ms` under this output cap (0 is none) has cost. Nothing when the provider cannot charge for it. */
export function chargeOf(plan: Plan, answer: Answer, cap: number, ms: number): Charge | undefined {
  if (!answer.billable) return undefined;
  const { demand, pricing } = plan;
  const { meter } = answer;
  const reported = meter.reported();
  const priced = (tokens: NonNullable<typeof reported>["tokens"], estimated: boolean): Charge => ({
    input: tokens.input,
    output: tokens.output,
    cost: pricing ? costOf(tokens, pricing.rates(tokens.input)) : null,
    estimated,
  });
  if (reported?.exact) return priced(reported.tokens, false);

  const most = (cap || demand.output) * demand.choices;
  const unseen = demand.choices * (UNSEEN_TOKENS + Math.ceil((ms / SECOND) * UNSEEN_TOKENS_PER_SECOND));
  // Ending a stream stops the model. An answer that is not streamed may be written to its end.
  const seen = plan.stream || meter.finished ? meter.saidBytes + unseen : most;
  const output = cap || most === 0 ? Math.min(seen, most) : seen;
  if (reported) return priced({ ...reported.tokens, output: Math.max(output, reported.tokens.output) }, true);
  const { input, rates } = demand;
  const cost = rates ? Math.ceil(input * rates.input + output * rates.output) : null;
  return { input, output, cost, estimated: input > 0 };
}
