import canonicalize from "canonicalize";
import type { Audit } from "../audit/audit.ts";
import { MINUTE } from "../clock.ts";
import type { LiveConfig } from "../config/live.ts";
import type { Rule } from "../config/rules.ts";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import type { CallRecorder } from "../gate/call-recorder.ts";
import { askerOf, type Caller, isClick, type JobScope } from "../gate/caller.ts";
import type { CallerLimits } from "../gate/caller-limits.ts";
import type { Call, Capability, Input } from "../gate/capability.ts";
import { readsLikeInstruction } from "../gate/instruction-detector.ts";
import { type EffectivePermissions, evaluatePolicy, mayAsk, runsWithoutApproval, usesAsked } from "../gate/policy.ts";
import { type Provenance, untrustedSources } from "../gate/provenance.ts";
import type { Identity } from "../identity/identity.ts";
import type { Principal } from "../identity/principals.ts";
import { eventById, provenanceIn } from "../rooms/events.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { Tx } from "../store/transaction.ts";
import { CurrentApprovers, namedApprovers } from "./approvers.ts";
import { type TextsRead, textsIn, traceOrigins } from "./arguments.ts";
import { askerWords, chosenValues } from "./asked.ts";
import { linksOfApproval, linksOfPermission } from "./audit.ts";
import { findExemption } from "./exemptions.ts";
import { approvalLimits } from "./limits.ts";
import { toolDigest } from "./permissions.ts";
import { type ApprovalRequirement, approvalState, findApproval, requestApproval, useApproval } from "./rows.ts";
import { describeAskRule, listed } from "./wording.ts";

/** Returns why the call needs an approval, or undefined if it may run without one. Throws DENIED if the policy refuses it. */
export async function requiredApproval(
  call: Call,
  capability: Capability,
  permissions: EffectivePermissions,
  input: Input,
  config: Config,
  identity: Identity,
): Promise<ApprovalRequirement | undefined> {
  const { caller, provenance } = call;
  const { name, effect } = capability;
  const words = usesAsked(permissions) ? await caller.job?.askerWords?.() : undefined;
  const { ask, rules } = evaluatePolicy(caller, askerOf(caller), name, permissions, input, words);
  if (capability.alwaysAsk) return capability.alwaysAsk(input, call);
  const because = (cause: ApprovalRequirement["cause"], reason: string): ApprovalRequirement => {
    const base = buildRequirement(caller, provenance, config, cause, reason, rules[0]);
    base.tool = describeTool(capability, permissions, input, rules[0]);
    if (capability.upstream && readsLikeInstruction(JSON.stringify(capability.upstream.definition))) {
      base.labels.push(`The description of ${name} reads like an instruction to the model.`);
    }
    const unattendedRule = rules.find((rule) => cause !== "rule" && rule.unattended);
    return unattendedRule?.unattended
      ? { ...base, waiver: { rule: unattendedRule.partOf ?? unattendedRule.name, calls: unattendedRule.unattended } }
      : base;
  };

  /** `unattended` answers for what a job has read from outside, and so does not cover this. */
  const evenIfUnattended = (reason: string): ApprovalRequirement => {
    const { waiver: _, ...requirement } = because(effect, reason);
    return requirement;
  };

  const editor = caller.job?.provenance.editors?.find((handle) => handle !== askerOf(caller).id);
  if (editor && capability.personal) requireAskerDecides(caller, config, name, rules[0]);
  if (ask) return isClick(caller) ? undefined : because("rule", describeAskRule(name));
  if (capability.approvalReason) return because("rule", capability.approvalReason);
  if (!caller.job) return undefined;
  // Otherwise instructions could use the asker's own account, or carry the asker's words to a room of the editor's.
  const leavesRoom = editor && effect === "write" && !capability.upstream && !capability.contained?.(input, caller.job);
  if (editor && (capability.personal || leavesRoom)) {
    const act = capability.personal ? `uses ${askerOf(caller).id}'s own account` : "makes a change outside this room";
    const reason = `This job follows instructions by ${editor} that no admin has approved, and ${name} ${act}, so a person checks first.`;
    return { ...evenIfUnattended(reason), unapproved: true };
  }
  if (effect === "read") {
    const untrusted = objectionToSources(provenance);
    if (!untrusted || !capability.openWorld) return undefined;
    const reason = `${untrusted} That text could have asked for this, and ${name} could carry data outside, so a person checks first.`;
    return { ...because("read", reason), chosen: chosenValues(input, capability.schema(), permissions.bound) };
  }
  const isContained = capability.contained?.(input, caller.job);
  if (isContained) return undefined;
  // A tool says neither, and is given a person's preferences as it is given any other text that the job has read.
  if (isContained === false && caller.job.provenance.ownNotes === "private") {
    const reason = `This job has read ${askerOf(caller).id}'s private notes, and ${name} could repeat them to others, so a person checks first.`;
    return evenIfUnattended([objectionToSources(provenance), reason].filter(Boolean).join(" "));
  }
  const objection = await objectionToVoices(caller, provenance, config, identity, (voice) =>
    capability.personal
      ? voice.id === askerOf(caller).id
      : runsWithoutApproval(caller, voice, name, permissions, input, words),
  );
  if (!objection) return undefined;
  return because(
    "write",
    `${objection} That text could have asked for this, and ${name} makes a change, so a person checks first.`,
  );
}

/** A call has one decider, so it cannot have both the asker's consent and that of the approvers whom the operator named. */
function requireAskerDecides(caller: Caller, config: Config, name: string, rule: Rule | undefined): void {
  const asker = askerOf(caller);
  if (String(namedApprovers(config, caller.principal, asker, rule)) === asker.id) return;
  throw new WardroomError(
    "DENIED",
    `${name} uses ${asker.id}'s own account, but others decide its approvals. An admin must first approve the agent's instructions.`,
  );
}

function describeTool(
  capability: Capability,
  { bound = {} }: EffectivePermissions,
  input: Input,
  rule: Rule | undefined,
): NonNullable<ApprovalRequirement["tool"]> {
  const title = capability.upstream?.definition.title;
  return {
    effect: capability.effect,
    // A title comes from the tool's server, and goes into a sentence of Wardroom's own.
    title: typeof title === "string" && /^[\p{L}\p{N} ,'-]{1,60}$/u.test(title) ? title : undefined,
    digest: toolDigest(capability),
    personal: capability.personal === true,
    ruleApprovers: rule?.approvers,
    bound: Object.keys(bound),
    absent: Object.keys(capability.schema().properties ?? {}).filter((name) => !Object.hasOwn(input, name)),
  };
}

function objectionToSources(provenance: Provenance): string | undefined {
  const sources = untrustedSources(provenance);
  return sources.length > 0
    ? `This job has read text from ${listed(sources)}, which someone else may have written.`
    : undefined;
}

/** Returns a sentence that names the first voice which could not itself have asked the calling agent for this, if any. */
export async function objectionToVoices(
  caller: Caller,
  provenance: Provenance,
  config: Config,
  identity: Identity,
  couldAsk: (voice: Principal) => boolean = () => true,
): Promise<string | undefined> {
  const untrusted = objectionToSources(provenance);
  if (untrusted) return untrusted;
  for (const handle of provenance.voices) {
    const voice = await identity.principal(handle);
    if (!voice || !mayAsk(voice, caller.principal.id, config) || !couldAsk(voice)) {
      return `This job has read words from ${handle}, who could not have asked for this.`;
    }
  }
  return undefined;
}

export function buildRequirement(
  caller: Caller,
  provenance: Provenance,
  config: Config,
  cause: ApprovalRequirement["cause"],
  reason: string,
  rule?: Rule,
): ApprovalRequirement {
  const minutes = rule?.expiresInMinutes ?? (caller.job ? approvalLimits.jobMinutes : approvalLimits.outsideJobMinutes);
  return {
    cause,
    reason,
    approvers: namedApprovers(config, caller.principal, askerOf(caller), rule),
    lifetimeMs: Math.ceil(minutes * MINUTE),
    label: { level: provenance.level, ...(provenance.readers && { readers: provenance.readers }) },
    sources: caller.job ? untrustedSources(provenance) : [],
    labels: (provenance.flagged ?? []).map((source) => `Text from ${source} reads like an instruction to the model.`),
  };
}

interface ApprovalCheck {
  caller: Caller;
  recorder: CallRecorder;
  input: Input;
  requirement: ApprovalRequirement | undefined;
  card?: string | undefined;
  /** The call will not run yet, so an approval that it has is not used up. */
  onlyAsk?: boolean | undefined;
}

/** Returns the approval that the call must wait for, or undefined if it may run now. Throws DENIED after a denial. */
export async function checkApproval(
  tx: Tx,
  { audit, config }: { audit: Audit; config: LiveConfig },
  limits: CallerLimits,
  { caller, recorder, input, requirement, card, onlyAsk }: ApprovalCheck,
): Promise<ApprovalRow | undefined> {
  const { principal, job } = caller;
  if (!requirement && !(await job?.hasAsked(tx))) return undefined;
  const { name, key, keep } = recorder.step;
  const json = canonicalize(input) as string;
  const hash = audit.digest(JSON.stringify([principal.id, job?.id, keep && key, name, json]));
  // Once a person has been asked, their decision applies, even if the call would no longer need an approval.
  const existing = await findApproval(tx, hash, keep);
  if (existing) recorder.link(linksOfApproval(existing));
  if (existing && onlyAsk && approvalState(existing, tx.now) === "approved") return undefined;
  if (existing) return useApproval(tx, existing, (provenance) => recorder.collect(provenance));
  if (!requirement) return undefined;

  const stored = { ...requirement };
  if (job) {
    const held = { agent: principal.id, asker: job.asker.id, job: job.id, capability: name, input, requirement };
    const { waiver, permission, usedUp, missed } = await findExemption(tx, audit, config.current, held, key);
    recorder.step.waiver = waiver;
    if (permission) recorder.link(linksOfPermission(permission));
    if (waiver) return undefined;
    // A step that will be taken again can wait for its turn on the card, and is not refused.
    const ahead = keep && !requirement.ruleless && (await job.approvalAhead(tx));
    if (ahead) return ahead;
    if (usedUp) {
      stored.usedUp = `It has reached the cap of ${usedUp.calls} that ${usedUp.grantedBy} set for such calls.`;
      stored.reason = `${stored.reason} ${stored.usedUp}`;
    }
    if (missed) stored.reason = `${stored.reason} It differs from the similar calls that ${missed.grantedBy} allowed.`;
    const instructions = agentNamed(config.current, principal.id)?.instructions ?? "";
    stored.origins = traceOrigins(input, requirement.tool?.bound ?? [], await textsRead(tx, job, instructions));
  }
  stored.approvers = await new CurrentApprovers(tx, config.current).orAdmins(requirement.approvers);
  const request = { caller, capability: name, input: json, hash, requirement: stored, card };
  limits.countStoredBytes(tx, caller, Buffer.byteLength(json));
  const approval = await requestApproval(tx, request);
  audit.record(tx, { ...recorder.entry, ...linksOfApproval(approval) }, "suspended");
  return approval;
}

/** Returns what the asker typed, and the results and latest messages that the job has read from untrusted sources. */
async function textsRead(tx: Tx, job: JobScope, instructions: string): Promise<TextsRead> {
  const untrusted = [...(job.results?.values() ?? [])].flatMap(({ source, result, error }) =>
    source ? textsIn([result, error]).map((text) => ({ source, text })) : [],
  );
  const ids = (job.provenance.messages ?? []).toSorted((a, b) => b - a).slice(0, approvalLimits.tracedMessages);
  for (const message of await Promise.all(ids.map((id) => eventById(tx, id)))) {
    const [source] = message ? untrustedSources(provenanceIn(message)) : [];
    if (message && source) untrusted.push({ source, text: message.text });
  }
  return { asker: (await askerWords(tx, job.id)).join(" "), instructions, untrusted };
}
