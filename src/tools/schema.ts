import { createRequire } from "node:module";
import { type Context, createContext, Script } from "node:vm";
import type { Ajv, ErrorObject, Options, ValidateFunction } from "ajv";
import { messageOf, WardroomError } from "../errors.ts";
import type { Input, JsonSchema } from "../gate/capability.ts";

const require = createRequire(import.meta.url);

/** Required on first use, since `parse` cannot await an import. */
const dialects = {
  "2020-12": (options: Options): Ajv => new (require("ajv/dist/2020.js").Ajv2020)(options),
  "draft-07": (options: Options): Ajv => new (require("ajv").Ajv)(options),
};
type Dialect = keyof typeof dialects;

/** Patterns written for other languages often hold escapes that Unicode mode refuses. */
const regExp = Object.assign((pattern: string) => new RegExp(pattern, /\\[pP]\{/.test(pattern) ? "u" : ""), {
  code: "RegExp",
});

const LENIENT: Options = {
  strict: false,
  validateFormats: false,
  logger: false,
  ownProperties: true,
  code: { regExp },
};
const checkers: { [D in Dialect]?: Ajv } = {};

/** The keywords whose cost can grow faster than the input. A schema without any is spared the watchdog's thread. */
const COSTLY = /"(pattern|patternProperties|uniqueItems|\$ref|\$dynamicRef|\$recursiveRef)":/;
const CHECK_MS = 250;
const checking = new Script("check()");
let watched: Context | undefined;

/** A tool's input schema, which someone else wrote: checked when it is first listed, and compiled when first used. */
export class ForeignSchema {
  #dialect: Dialect | undefined;
  #problem: string | undefined;
  #validate: ValidateFunction | undefined;
  #costly: boolean | undefined;

  constructor(
    private readonly capability: string,
    private readonly given: unknown,
  ) {}

  /** Why it cannot be used. */
  problem(): string | undefined {
    if (!this.#dialect && !this.#problem) this.#check();
    return this.#problem;
  }

  /** A provider refuses a whole request for one bad schema, so a bad one is never shown. */
  shown(): JsonSchema {
    return this.problem() ? { type: "object" } : { type: "object", ...(this.given as JsonSchema) };
  }

  parse(input: Input): Input {
    this.#validate ??= this.#compile();
    const validate = this.#validate;
    this.#costly ??= COSTLY.test(JSON.stringify(this.given));
    if (this.#costly ? inTime(() => validate(input)) : validate(input)) return input;
    throw new WardroomError("INVALID_INPUT", (validate.errors ?? []).slice(0, 5).map(describe).join("; "));
  }

  #body(): JsonSchema {
    const { $schema: _, $async: __, ...body } = this.given as JsonSchema;
    return body;
  }

  #check(): void {
    const { $schema: declared, type = "object" } = (this.given ?? {}) as JsonSchema;
    const isObject = typeof this.given === "object" && this.given !== null && !Array.isArray(this.given);
    // MCP's default is 2020-12, but older servers write draft-07 without saying so.
    const candidates: Dialect[] = /draft-0/.test(String(declared)) ? ["draft-07"] : ["2020-12", "draft-07"];
    const fits = (dialect: Dialect): boolean => {
      checkers[dialect] ??= dialects[dialect](LENIENT);
      return checkers[dialect].validateSchema(this.#body()) === true;
    };
    this.#dialect = isObject && type === "object" ? candidates.find(fits) : undefined;
    if (!this.#dialect)
      this.#problem = "Its input schema is not a valid JSON Schema for an object. Tell the tool server's authors.";
  }

  /** Each schema has a compiler to itself, so that one's `$id` cannot redefine another's. */
  #compile(): ValidateFunction {
    let cause: string | undefined;
    try {
      if (!this.problem() && this.#dialect)
        return dialects[this.#dialect]({ ...LENIENT, meta: false, validateSchema: false }).compile(this.#body());
    } catch (error) {
      cause = messageOf(error);
      this.#problem =
        "Its input schema has a reference or a pattern that is not valid. Tell the tool server's authors.";
    }
    throw new WardroomError("UNAVAILABLE", `${this.capability} is unavailable. ${this.#problem}`, { cause });
  }
}

/** Only a script's timeout can interrupt a regular expression. */
function inTime(check: () => boolean): boolean {
  watched ??= createContext();
  watched.check = check;
  try {
    return checking.runInContext(watched, { timeout: CHECK_MS });
  } catch (cause) {
    const message = `The input could not be checked against the tool's schema within ${CHECK_MS} ms. Send shorter values.`;
    throw new WardroomError("INVALID_INPUT", message, { cause });
  } finally {
    watched.check = undefined;
  }
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const path = instancePath.slice(1, 129).replaceAll("/", ".") || "The input";
  const detail = params.additionalProperty ?? params.allowedValues?.join(", ");
  return `${path} ${message}${detail === undefined ? "" : `: ${String(detail).slice(0, 200)}`}`;
}
