import type { Input, JsonSchema } from "../gate/capability.ts";
import { detailIn, eventById, provenanceIn } from "../rooms/events.ts";
import { query } from "../store/query.ts";
import type { Reader } from "../store/transaction.ts";

const requestOfJob = query((db, $: { id: string }) =>
  db.selectFrom("jobs").select(["asker", "event", "steers", "answer"]).where("id", "=", $.id),
);

/**
 * Returns the words of a job's request, steering and answer. Only text that the asker sent, in their voice alone, counts.
 * An agent's message or follow-up can have that voice too, but a model chose its words.
 */
export async function askerWords(reader: Reader, id: string): Promise<string[]> {
  const job = await reader.get(requestOfJob, { id });
  if (!job) return [];
  const ids: number[] = [job.event, ...JSON.parse(job.steers), ...(job.answer === null ? [] : [job.answer])];
  const messages = await Promise.all(ids.map((event) => eventById(reader, event)));
  return messages.flatMap((message) => {
    if (message?.sender !== job.asker || detailIn(message).scheduledBy) return [];
    const { voices } = provenanceIn(message);
    return voices.length === 1 && voices[0] === job.asker ? wordsIn(message.text) : [];
  });
}

/** The address in a Markdown link is a word of its own. */
export function wordsIn(text: string): string[] {
  return text.split(/\s+|\]\(/);
}

/** Returns every value that the model chose for a call. What a rule binds and what has its default are not its choice. */
export function chosenValues(input: Input, schema: JsonSchema, bound: Input = {}): unknown[] {
  const chosen = Object.entries(input).filter(([name]) => !Object.hasOwn(bound, name));
  return chosen.flatMap(([name, value]) => valuesOfField(name, value, schema));
}

function valuesOfField(name: string, value: unknown, { properties }: JsonSchema): unknown[] {
  // A name that the tool does not declare could itself carry data out.
  if (!properties || !Object.hasOwn(properties, name)) return [name, ...valuesIn(value, {})];
  const schema = (properties[name] ?? {}) as JsonSchema;
  return value === schema.default ? [] : valuesIn(value, schema);
}

/** An empty list or object is returned as it is, and matches no word. */
function valuesIn(value: unknown, schema: JsonSchema): unknown[] {
  if (typeof value !== "object" || value === null) return [value];
  const values = Array.isArray(value)
    ? value.flatMap((item) => valuesIn(item, (schema.items ?? {}) as JsonSchema))
    : chosenValues(value as Input, schema);
  return values.length > 0 ? values : [value];
}
