import { createRequire } from "node:module";
import type * as Cel from "@bufbuild/cel";

/**
 * Returns undefined when the condition fails to evaluate, or its result is not a boolean. `isTyped` says whether the
 * asker typed a value.
 */
export type Condition = (
  variables: Record<string, unknown>,
  isTyped?: (value: unknown) => boolean,
) => boolean | undefined;

/** Loaded on first use: most configurations have no condition, and the library is slow to load. */
const library = (): typeof Cel => createRequire(import.meta.url)("@bufbuild/cel");

const CEL_TYPES = /^(bool|bytes|double|google|int|list|map|null_type|string|type|uint)(\.|$)/;
const GIVEN_TO_RULES = /^(input|agent|room)(\.|$)|^asker(\.(id|kind|groups))?$/;

export function compileCondition(source: string): Condition {
  const cel = library();
  // Evaluation is synchronous, so `asked` always sees the test of the call under way.
  let typed: Parameters<Condition>[1];
  const isAsked = (value: unknown): boolean => {
    if (cel.isCelList(value)) return value.size > 0 && [...value].every(isAsked);
    return typed?.(typeof value === "bigint" ? String(value) : value) ?? false;
  };
  const asked = cel.celFunc("asked", [cel.CelScalar.DYN], cel.CelScalar.BOOL, isAsked);
  const evaluate = cel.plan(cel.celEnv({ funcs: [asked] }), cel.parse(source));
  return (variables, isTyped) => {
    typed = isTyped;
    const result = evaluate(Object.fromEntries(celEntries(cel, variables)));
    return typeof result === "boolean" ? result : undefined;
  };
}

type Expression = NonNullable<ReturnType<typeof Cel.parse>["expr"]>;

/** The names that a condition reads and is never given, such as `user.id` or `asker.group`. */
export function unknownVariables(source: string | undefined, given = GIVEN_TO_RULES): string[] {
  return source === undefined
    ? []
    : [...new Set(namesIn(library().parse(source).expr))].filter((it) => !given.test(it) && !CEL_TYPES.test(it));
}

function namesIn(node: unknown): string[] {
  if (node === null || typeof node !== "object") return [];
  const { exprKind: kind } = node as Partial<Expression>;
  if (kind?.case === "identExpr") return [kind.value.name];
  if (kind?.case === "selectExpr" && kind.value.operand?.exprKind.case === "identExpr")
    return [`${kind.value.operand.exprKind.value.name}.${kind.value.field}`];
  const own = kind?.case === "comprehensionExpr" ? [kind.value.iterVar, kind.value.accuVar] : [];
  return Object.values(node)
    .flatMap(namesIn)
    .filter((name) => !own.includes(name.split(".")[0] as string));
}

function celEntries(cel: typeof Cel, object: object): [string, Cel.CelInput][] {
  return Object.entries(object).map(([key, value]) => [key, toCel(cel, value)]);
}

/** Turns objects into maps, because the library takes an object with a `$typeName` for a protobuf message. */
function toCel(cel: typeof Cel, value: unknown): Cel.CelInput {
  if (Array.isArray(value)) return value.map((item) => toCel(cel, item));
  if (value === null || typeof value !== "object") return (value ?? null) as Cel.CelInput;
  const entries = new Map(celEntries(cel, value));
  // The library's own `has` overlooks a key that holds null, which would slip past `!has(input.expires)`.
  return Object.assign(cel.celMap(entries), { has: (key: string) => entries.has(key) });
}
