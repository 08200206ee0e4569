import { checkMailServer } from "../../channels/email/smtp.ts";
import { type ModelConfig, modelNamed } from "../../features/models/config.ts";
import { providerOperationFor, route, type Target, targetNamed } from "../../features/models/providers/routes.ts";
import {
  ENOUGH_CONTEXT,
  hasOwnServer,
  servedContextOf,
  smallContextAdvice,
} from "../../features/models/providers/served-context.ts";
import type { Review } from "../../features/tools/results.ts";
import type { Clock } from "../../kernel/clock.ts";
import { type Check, failed, guaranteeFinding, ok, warning } from "./finding.ts";
import { statusAt } from "./probe.ts";
import type { Finding } from "./results.ts";

export const tools: Check = async ({ call }) => {
  const { servers } = await call<{ servers: Review[] }>("tools_changes");
  const findings = servers.flatMap(({ server, state, reason, warnings }) => [
    {
      same: ok(`${server} is as pinned.`),
      changed: failed(`${server} has changed, and what changed is withheld. Review it: wardroom tools pin`),
      new: warning(`${server} is not pinned yet. Run: wardroom tools pin`),
      unseen: warning(`${server} was not checked. ${reason}`),
      down: failed(`Check tools.${server}, and that it is running. ${reason}`),
    }[state],
    ...warnings.map((text) => warning(`${server}: ${text}`)),
  ]);
  const [same, compared] = [["same"], ["same", "changed"]].map(
    (states) => servers.filter(({ state }) => states.includes(state)).length,
  );
  const text = `Tool servers that were listed anew and match their pins: ${same} of ${compared}.`;
  return compared ? [...findings, guaranteeFinding("T1", same === compared, text, "", warning)] : findings;
};

export const models: Check = async ({ core: { config, clock } }) => {
  const { models, agents } = config.current;
  const findings = await Promise.all(Object.entries(models).map(([name, model]) => checkProvider(clock, name, model)));
  const used = Object.values(agents).flatMap(({ model }) => model ?? []);
  // One at a time, because Ollama loads a model to say its context, and may have room for only one.
  for (const name of new Set(used.flatMap((name) => [name, ...(modelNamed(models, name)?.fallbacks ?? [])]))) {
    const model = modelNamed(models, name);
    if (model) findings.push(...(await checkContextSize(targetNamed(name, model))));
  }
  return findings;
};

/** Checks that a model on which an agent runs has room for its work. */
async function checkContextSize(target: Target): Promise<Finding[]> {
  const { name, model } = target;
  const served = hasOwnServer(target) ? await servedContextOf(target).catch(() => {}) : undefined;
  const configured = model.contextTokens ?? Infinity;
  const advice = served && smallContextAdvice(name, served);
  if (advice) return [warning(advice)];
  if (configured < ENOUGH_CONTEXT)
    return [warning(`${name} is set to a context of only ${configured} tokens. Raise or remove its contextTokens.`)];
  return served ? [ok(`${name} has a context of ${Math.min(served.tokens, configured)} tokens.`)] : [];
}

/** Asks for the provider's list of models, which costs nothing. */
async function checkProvider(clock: Clock, name: string, model: ModelConfig): Promise<Finding> {
  if (model.provider === "scripted") return ok(`${name} is scripted, and needs no provider.`);
  const target = targetNamed(name, model);
  const { origin, path, headers } = route(target, providerOperationFor(target, "chat"), {}, {});
  const lists = model.provider !== "azure" && model.provider !== "vertex";
  const list = path.replace(/\/(chat\/completions|messages|responses)(?=\?|$)/, "/models");
  const status = await (lists ? statusAt(clock, origin + list, { headers }) : statusAt(clock, origin));
  const key = `models.${name}`;
  if (typeof status === "string") return failed(`${name} cannot be reached (${status}). Check ${key}.baseUrl.`);
  if (!lists) return ok(`${name} can be reached. Its credentials were not tried.`);
  if (status === 401) return failed(`The provider of ${name} refuses the key. Check ${key}.apiKey.`);
  if (status === 200) return ok(`The provider of ${name} answers, and does not refuse the key.`);
  return warning(
    `The provider of ${name} answered HTTP ${status} for its list of models. If calls fail, check ${key}.`,
  );
}

export const email: Check = async ({ core: { config } }) => {
  if (!config.current.email) return [];
  const problem = await checkMailServer(config.current.email);
  return [problem ? failed(problem) : ok("The mail server answers, and does not refuse the sign-in.")];
};

export const matrix: Check = async ({ core: { config }, call }) =>
  config.current.matrix ? (await call<{ findings: Finding[] }>("matrix_doctor")).findings : [];

export const slack: Check = async ({ core }) => {
  const settings = core.config.current.slack;
  return settings ? (await import("../../channels/slack/admin/doctor.ts")).examine(core, settings) : [];
};
