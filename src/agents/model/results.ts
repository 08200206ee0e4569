import { z } from "zod";
import type { StoredResult } from "../../jobs/steps.ts";

const McpResult = z.object({
  content: z.array(z.looseObject({ type: z.string(), text: z.string().optional() })),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().optional(),
});

/** A tool call's outcome, as the text that the model reads. */
export function resultText({ result, error }: StoredResult): string {
  if (error) return `Error: ${error.message}`;
  const mcp = McpResult.safeParse(result).data;
  if (!mcp) return JSON.stringify(result);
  const blocks = mcp.content.map((block) => {
    if (block.type === "image" || block.type === "audio") return `[${block.type} content, which cannot be shown here]`;
    return block.text ?? JSON.stringify(block, (key, value) => (key === "blob" ? "[binary content]" : value));
  });
  const text = blocks.join("\n") || JSON.stringify(mcp.structuredContent ?? {});
  return mcp.isError ? `Error: ${text}` : text;
}
