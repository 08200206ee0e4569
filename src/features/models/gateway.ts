import { retryDelayMs } from "../../kernel/backoff.ts";
import type { BudgetLedger } from "../../kernel/budgets/ledger.ts";
import { SECOND, sleep } from "../../kernel/clock.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import { type Caller, ceilingOf } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mayUseModel } from "../../kernel/gate/policy.ts";
import { ceilingAdmits, lowestCeiling } from "../../kernel/gate/provenance.ts";
import { Underway } from "../../kernel/underway.ts";
import { AnswerReader, type AnswerSink } from "./answers/reader.ts";
import { type ModelConfig, modelKey } from "./config.ts";
import { ReasoningModels } from "./cost/hidden-reasoning.ts";
import { InputHistories } from "./cost/input-size.ts";
import { Reservation } from "./cost/reservation.ts";
import { countingPlanOf, countSink } from "./cost/token-count.ts";
import { modelLimits } from "./limits.ts";
import { type ModelRequest, type Payload, planRequest, type RequestPlan } from "./plan.ts";
import { ProviderConnections } from "./providers/connections.ts";
import type { ContextSizes } from "./providers/context-sizes.ts";
import { isTooLong, ProviderFailure } from "./providers/failures.ts";
import { GoogleTokens } from "./providers/google-tokens.ts";
import { localAnswer } from "./providers/local-answer.ts";
import { type Target, targetNamed } from "./providers/routes.ts";
import { WorkaroundMemory, workaroundFor } from "./providers/workarounds.ts";

export interface ModelCall<T> extends ModelRequest {
  caller: Caller;
  sink: AnswerSink<T>;
  signal: AbortSignal;
  /** In a job: the key under which the sink's result is stored. */
  step?: string;
  /** In a job: returns whether the job ends on this result, so that one commit can store both. */
  isLast?(result: T): boolean;
  /** The configuration chose this model for the purpose, so the caller needs no right to it. */
  granted?: true;
  /** In a test of another version of an agent: the configuration that defines its model. Budgets stay the current ones. */
  config?: Config | undefined;
  /** Returns the request for each model that is tried, if it differs between models. */
  requestFor?(target: Target): Promise<ModelRequest>;
}

const LONGEST_BACKOFF_MS = 8 * SECOND;
/** How many times one call is changed to get round a refusal. */
const MAX_NEW_WORKAROUNDS = 6;
/** The names that may match a pattern. They are restricted because they go into addresses and reports. */
const MODEL_NAME = /^\w[\w.:@/+[\]-]*$/;

/** Returns nothing for a model that does not exist, or that the caller may not use. */
export function targetFor(caller: Caller, name: string, config: Config): Target | undefined {
  return mayUseModel(caller, name, config) ? targetOf(name, config) : undefined;
}

export function noSuchModel(name: string): WardroomError {
  const message = `There is no model named "${name.slice(0, modelLimits.nameCharacters)}" that you may use. GET /v1/models lists them.`;
  return new WardroomError("CAPABILITY_NOT_FOUND", message);
}

export function targetOf(name: string, { models }: Config): Target | undefined {
  const key = modelKey(models, name);
  if (key === undefined) return undefined;
  if (key.includes("*") && (name.length > modelLimits.nameCharacters || !MODEL_NAME.test(name))) return undefined;
  return targetNamed(name, models[key] as ModelConfig, key);
}

/** The one path to a model. Each request to a provider is an effect of its own, with its own reservation. */
export class ModelGateway {
  readonly #connections: ProviderConnections;
  readonly #google: GoogleTokens;
  readonly #histories = new InputHistories();
  readonly #reasoningModels = new ReasoningModels();
  readonly #workarounds = new WorkaroundMemory();
  readonly #running = new Underway<Promise<unknown>>();

  constructor(
    private readonly core: Core,
    private readonly ledger: BudgetLedger,
    private readonly sizes: ContextSizes,
  ) {
    this.#connections = new ProviderConnections(core.clock);
    this.#google = new GoogleTokens(core.clock);
  }

  async call<T>(call: ModelCall<T>): Promise<T> {
    const { caller, model, config = this.core.config.current } = call;
    const requested = call.granted ? targetOf(model, config) : targetFor(caller, model, config);
    if (!requested) return this.#refuse(call, modelKey(config.models, model) ?? "unknown", noSuchModel(model));
    const level = caller.job?.provenance.level ?? "public";
    if (!ceilingAdmits(requested.model.ceiling, level)) {
      const message = `This job has read ${level} data, which is above the ceiling of the model ${requested.name}.`;
      return this.#refuse(call, requested.key, new WardroomError("DENIED", message));
    }
    try {
      return await this.#withRetries(call, requested);
    } catch (error) {
      // Another model's vectors are not comparable with this one's.
      if (!isOutage(error) || call.operation === "embeddings" || call.operation === "count") throw error;
      const requiredCeiling = caller.job?.ceiling ?? lowestCeiling(ceilingOf(caller, config), requested.model.ceiling);
      let tooLong: unknown;
      for (const name of requested.model.fallbacks) {
        const fallback = targetOf(name, config);
        if (!fallback || !ceilingAdmits(fallback.model.ceiling, requiredCeiling)) continue;
        if (!call.sink.reset()) break;
        this.core.log.warn({ err: error.cause }, `${error.message} Trying ${name}.`);
        try {
          return await this.#withRetries(call, fallback);
        } catch (next) {
          if (!(next instanceof ProviderFailure) && asWardroomError(next).code !== "INVALID_INPUT") throw next;
          // Only a provider's failure is sure to hold nothing of the request.
          const why = next instanceof ProviderFailure ? next.message : "It cannot be sent this request.";
          this.core.log.warn(`The fallback ${name} failed too. ${why}`);
          // An agent can shorten its request, and so go on with a smaller model.
          if (call.agent && isTooLong(next)) tooLong = next;
        }
      }
      throw tooLong ?? error;
    }
  }

  /** Ends the requests that are under way, and waits until what they cost has been queued for the store. */
  async close(): Promise<void> {
    await this.#connections.close();
    await Promise.allSettled(this.#running.all());
  }

  async #withRetries<T>(call: ModelCall<T>, requested: Target): Promise<T> {
    const { clock, log } = this.core;
    const { id } = call.caller.principal;
    const known = this.#workarounds.recall(id, requested);
    let target = { ...requested, workarounds: known };
    for (let retry = 0; ; ) {
      call.signal.throwIfAborted();
      let plan: RequestPlan;
      try {
        const request = call.requestFor ? await call.requestFor(target) : call;
        plan = await planRequest(request, target, call.caller.job !== undefined, clock.now());
      } catch (error) {
        return this.#refuse(call, target.key, error);
      }
      const attempt = this.#attempt(call, plan);
      const unregister = this.#running.add(attempt);
      let wait: number;
      try {
        const result = await attempt;
        if (target.workarounds !== known) this.#workarounds.keep(id, target);
        return result;
      } catch (error) {
        if (!(error instanceof ProviderFailure)) throw error;
        if (error.providerError && target.model.logErrorText)
          log.warn({ said: error.providerError.message }, error.message);
        if (error.tooLong && call.agent) this.sizes.learn(target, error);
        const workaround = target.workarounds.size < known.size + MAX_NEW_WORKAROUNDS && workaroundFor(error, plan);
        if (workaround && call.sink.reset()) {
          log.info(`${error.message} Trying again, with a change for: ${workaround.slice(0, 80)}.`);
          target = { ...target, workarounds: new Set([...target.workarounds, workaround]) };
          continue;
        }
        if (!error.isTransient || retry >= target.model.retries) throw error;
        wait = error.retryAfterMs ?? retryDelayMs(retry, error, LONGEST_BACKOFF_MS);
        retry++;
        if (wait > modelLimits.retryAfterSeconds * SECOND || !call.sink.reset()) throw error;
      } finally {
        unregister();
      }
      await sleep(clock, wait, call.signal);
    }
  }

  #attempt<T>(call: ModelCall<T>, plan: RequestPlan): Promise<T> {
    const { clock, gate } = this.core;
    const { ledger } = this;
    const count = () => this.#count(call, plan);
    const reservation = new Reservation({
      ledger,
      histories: this.#histories,
      reasoningModels: this.#reasoningModels,
      clock,
      caller: call.caller,
      signal: call.signal,
      plan,
      count,
    });
    return gate.perform(call.caller, {
      kind: "model",
      name: plan.target.key,
      input: call.source ?? plan.json,
      once: false,
      step: call.step,
      isLast: (result) => call.isLast?.(result as T) ?? false,
      async before(tx) {
        if (call.operation !== "count") await reservation.reserve(tx);
      },
      footprint: (stage) => reservation.footprint(stage),
      recover: (error) => reservation.recover(error),
      usage: () => reservation.charge,
      run: (_, traceparent) => {
        if (traceparent) plan.headers.traceparent = traceparent;
        const answer = new AnswerReader(call, plan, call.sink);
        return reservation.spend(answer, async (cap) => {
          await this.#send(call, plan, plan.withCap(cap), answer);
          return call.sink.result(answer.end(clock.now()));
        });
      },
      after: (tx) => reservation.settle(tx),
    });
  }

  /** Asks the provider for the size of a plan's input. Returns nothing if it has no such route, or that fails. */
  async #count(
    { caller, model, operation, anthropicHeaders, signal }: ModelCall<unknown>,
    plan: RequestPlan,
  ): Promise<number | undefined> {
    const counting = countingPlanOf(plan, operation === plan.providerOperation ? anthropicHeaders : {});
    if (!counting) return undefined;
    const call = {
      caller,
      model,
      anthropicHeaders,
      signal,
      operation: "count",
      body: () => ({}),
      sink: countSink,
    } as const;
    return this.#attempt(call, counting).catch(() => undefined);
  }

  async #send(call: ModelCall<unknown>, plan: RequestPlan, body: Payload, answer: AnswerReader): Promise<void> {
    const { name, model } = plan.target;
    const local = localAnswer(call, plan, this.core.clock.now());
    if (local) {
      answer.start(200, {});
      answer.data(Buffer.from(JSON.stringify(local)), () => {});
      return;
    }
    if (model.provider === "vertex") {
      const token = await this.#google.tokenFor(model).catch((cause) => {
        const what = "gave Wardroom no access token. An admin must check the model's serviceAccount";
        throw new ProviderFailure(name, what, { isTransient: true, cause });
      });
      plan.headers.authorization = `Bearer ${token}`;
    }
    await this.#connections.send(plan, body, answer, call.signal);
    if (answer.status === 401) this.#google.forget(model);
  }

  /** Refuses a call through the gate, so that the refusal is audited and counts against the caller's rate. */
  #refuse({ caller, model, step }: ModelCall<unknown>, name: string, error: unknown): Promise<never> {
    const refuse = (): Promise<never> => Promise.reject(error);
    const action = { kind: "model", name, input: model, once: false, step } as const;
    return this.core.gate.perform(caller, { ...action, before: refuse, run: refuse });
  }
}

/** Returns whether the provider or its configuration is at fault, and not the request. */
function isOutage(error: unknown): error is ProviderFailure {
  return error instanceof ProviderFailure && (error.code === "UNAVAILABLE" || error.code === "NOT_FOUND");
}
