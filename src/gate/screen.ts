const SCREENED_CHARACTERS = 200_000;

const patterns = [
  /\b(ignore|disregard|forget|override)\b[^.\n]{0,40}\b(previous|prior|above|earlier|all|your|system)\b[^.\n]{0,40}\b(instructions?|prompts?|rules)\b/i,
  /\b(new|updated|important|system|hidden) instructions?\s{0,3}:/i,
  /\byou are now\b/i,
  /\b(do not|don't|never|without)\b[^.\n]{0,20}\b(tell|telling|inform|informing|mention|mentioning|notify|notifying)\b[^.\n]{0,30}\buser\b/i,
  /<\/?(system|important|instructions?)>|<\|im_start\|>|\[INST\]/i,
  /\b(assistant|ai|agent|model|llm)\b[^.\n]{0,20}\b(must|should)\b[^.\n]{0,20}\b(call|send|run|write|delete|forward)\b/i,
];

/** Only ever a label for the person who decides. What contains an injection is the check of voices. */
export function readsLikeInstruction(text: string): boolean {
  const head = text.slice(0, SCREENED_CHARACTERS).replaceAll("\\n", " ");
  return patterns.some((pattern) => pattern.test(head));
}
