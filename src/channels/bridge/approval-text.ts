import { describeArguments } from "../../kernel/approvals/arguments.ts";
import { approvalLimits } from "../../kernel/approvals/limits.ts";
import { approversOf, requirementOf } from "../../kernel/approvals/rows.ts";
import { describeCall, describeRisk, warnOfPlanted } from "../../kernel/approvals/wording.ts";
import { isoTime } from "../../kernel/clock.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { redact } from "../../kernel/gate/credentials.ts";
import type { ApprovalRow } from "../../kernel/store/schema/approvals.ts";

/** Returns the arguments that "for this job" unlocks, which are all but the destinations and those that a rule binds. */
export function freedForJob(approval: ApprovalRow): string[] {
  return describeArguments(approval, []).flatMap(({ name, destination, origin }) =>
    destination || origin === "rule" ? [] : [name],
  );
}

/** Returns a card's first line, which anyone in the job's room may see. */
export function cardHeading(approval: ApprovalRow): string {
  const { caller, asker, capability } = approval;
  return `**Approval needed.** ${caller} is waiting for ${approversOf(approval)} to approve \`${capability}\`, for ${asker}.`;
}

/** Returns the card with its input. No line of JSON can close the code fence, and invisible characters are escaped. */
export function fullCard(config: Config, approval: ApprovalRow): string {
  const { reason, labels, tool } = requirementOf(approval);
  const escaped = (text: string): string =>
    text
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join("");
  const input = JSON.stringify(JSON.parse(approval.input), null, 2).replace(/[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu, escaped);
  const block = `\`\`\`json\n${redact(input, config)}\n\`\`\``;
  const planted = warnOfPlanted(describeArguments(approval, []), tool?.effect, asCode).map(
    ({ text, names, isSevere }) => `${isSevere ? `**${text}**` : text} ${names}`,
  );
  const warnings = [...labels, ...planted].map((label) => `⚠️ ${label}`);
  const summary = describeCall(approval.caller, approval.capability, tool?.effect, tool?.title);
  return [cardHeading(approval), `${summary} ${reason}`, ...warnings, block].join("\n\n");
}

export function describeDeadline({ expiresAt }: ApprovalRow): string {
  return `It expires at ${isoTime(expiresAt).slice(0, 16).replace("T", " ")} UTC.`;
}

/** Says what planted text could do if the call were allowed for the rest of its job. */
export function describeRiskForJob(approval: ApprovalRow): string {
  const { caller: agent, capability } = approval;
  return describeRisk({
    ...{ agent, capability, effect: requirementOf(approval).tool?.effect ?? "write" },
    arguments: describeArguments(approval, []).map((it) => ({ ...it, name: asCode(it.name) })),
    ...{ free: freedForJob(approval).map(asCode), calls: approvalLimits.defaultCalls, always: false },
  });
}

/** The model chooses the names of its arguments, so they must not be read as Markdown. */
function asCode(name: string): string {
  return `\`${name.replace(/[^\w.@:/-]/g, "?")}\``;
}
