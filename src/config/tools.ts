import { z } from "zod";
import { AllowHttp, Classification, Command, encrypted, HttpUrl } from "./fields.ts";

export const ToolServer = z
  .strictObject({
    command: Command.optional().describe("A program that speaks MCP on stdio, with its arguments."),
    url: HttpUrl.optional().describe("The address of an MCP server that speaks Streamable HTTP."),
    allowHttp: AllowHttp,
    trusted: z.boolean().default(false).describe("Its results do not count as untrusted words."),
    classification: Classification.default("internal").describe("How sensitive its results are."),
  })
  .superRefine(encrypted("url"));
export type ToolServerConfig = z.output<typeof ToolServer>;

export const ToolServers = z.record(z.string(), ToolServer).default({}).describe("MCP servers, by name.");
