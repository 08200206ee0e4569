import type { Answer } from "./answer.ts";
import type { Charge } from "./ledger.ts";
import type { Plan } from "./plan.ts";
import { costOf } from "./prices.ts";

/** What a request under this output cap (0 is none) has cost. Nothing when the provider cannot charge for it. */
export function chargeOf(plan: Plan, answer: Answer, cap: number): Charge | undefined {
  if (!answer.billable) return undefined;
  if (plan.target.model.provider === "scripted") return { input: 0, output: 0, cost: 0, estimated: false };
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

  // What was seen is no bound: reasoning can be hidden, and a model can write on after its stream is gone.
  const output = cap ? cap * demand.choices : Math.max(demand.output * demand.choices, meter.saidBytes);
  if (reported) return priced({ ...reported.tokens, output: Math.max(output, reported.tokens.output) }, true);
  const { input, rates } = demand;
  const cost = rates ? Math.ceil(input * rates.input + output * rates.output) : null;
  return { input, output, cost, estimated: true };
}
