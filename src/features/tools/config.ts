import { z } from "zod";
import { AllowHttp, Classification, Command, encrypted, Handle, HttpUrl, Secret } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";

const Text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const patterns = (description: string) => z.array(z.string().min(1)).default([]).describe(description);
const seconds = (value: number, description: string) =>
  z.number().positive().max(86_400).default(value).describe(description);

/** No shell splits a command, so a space can only be part of a path. */
const Program = z
  .string()
  .min(1)
  .refine(
    (text) => !/^[^\s/\\]*\s/.test(text),
    "must be a list, such as [npx, server], or a program's name with args beside it",
  )
  .transform((name): z.output<typeof Command> => [name]);

const OAuth = z.strictObject({
  clientId: z.string().min(1).optional().describe("A client that you registered. Default: Wardroom registers one."),
  clientSecret: Secret.optional().describe("That client's secret, if it has one."),
  issuer: HttpUrl.optional().describe("The authorization server. Default: the one that the tool server names."),
  scopes: z.array(z.string().min(1)).optional().describe("What to ask for. Default: what the tool server names."),
  shareResults: z
    .boolean()
    .optional()
    .describe("Let a job's whole room read an answer that drew on this server. Default: only the asker may."),
});

export const ToolServer = z
  .strictObject({
    command: z
      .union([Command, Program])
      .optional()
      .describe("A program that speaks MCP on stdio: a list with its arguments, or its name alone."),
    args: z.array(Text).optional().describe("More arguments for the program, as other MCP clients write them."),
    type: z
      .enum(["stdio", "http", "streamable-http", "streamableHttp"])
      .optional()
      .describe("As other MCP clients write it. It is not needed, since command or url says the same."),
    env: z
      .record(z.string().regex(/^[^=\0]+$/, "is not a variable's name"), Text)
      .optional()
      .describe("The program's environment, beside PATH, HOME and the like. Credentials in it are redacted."),
    cwd: z
      .string()
      .min(1)
      .optional()
      .describe("The folder in which the program runs, and may create files. Default: it runs in this file's folder."),
    uses: z
      .array(z.string().min(1))
      .optional()
      .describe("The user's own credentials that the program needs, such as ~/.aws. The sandbox hides the others."),
    unconfined: z.boolean().default(false).describe("Run the program with no sandbox, able to read the server's keys."),
    url: HttpUrl.optional().describe("The address of an MCP server that speaks Streamable HTTP."),
    headers: z
      .record(
        z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a header's name"),
        z.string().regex(/^[\t -~]+$/, "must be one line of ASCII text, and not empty"),
      )
      .optional()
      .describe("Sent with every request, for a credential that all callers share. Credentials in it are redacted."),
    oauth: z
      .union([z.literal(true), OAuth])
      .transform((oauth) => (oauth === true ? {} : oauth))
      .optional()
      .describe("Each person connects their own account, and a job uses its asker's. Write true for the defaults."),
    allowHttp: AllowHttp,
    trusted: z.boolean().default(false).describe("Its results do not count as untrusted words."),
    classification: Classification.default("internal").describe("How sensitive its results are."),
    reads: patterns("Patterns for its tools that only read, whatever their annotations say."),
    writes: patterns("Patterns for its tools that make changes, whatever their annotations or reads say."),
    openWorld: z
      .boolean()
      .optional()
      .describe("Whether its reads can carry data outside. Default: as pinned, else as each tool says, else true."),
    startSeconds: seconds(60, "How long it may take to start and list what it offers."),
    timeoutSeconds: seconds(300, "How long one call may take."),
    resultCharacters: z
      .int()
      .min(1000)
      .default(50_000)
      .describe("How much text one result may hold. The rest is read with tools_more."),
    answerMegabytes: z.int().min(1).max(256).default(16).describe("The largest answer that is accepted at all."),
  })
  .superRefine(encrypted("url"))
  .superRefine((server, context) => {
    const refuse = (path: string[], message: string): void => context.addIssue({ code: "custom", path, message });
    if (!server.command === !server.url) refuse([], "needs either a command or a url");
    if (server.env && !server.command) refuse(["env"], "is for a command: give a url headers instead");
    for (const key of ["args", "cwd", "uses", "unconfined"] as const) {
      if (server[key] && !server.command) refuse([key], "is for a command, and not for a url");
    }
    for (const key of ["headers", "oauth"] as const) {
      if (server[key] && !server.url) refuse([key], "is for a url: give a command env instead");
    }
    if (/^\w+:\/\/[^/]*@/.test(server.url ?? "")) refuse(["url"], "holds a user name: put credentials under headers");
    const { clientId, clientSecret, issuer } = server.oauth ?? {};
    if (clientSecret && !(clientId && issuer)) {
      refuse(["oauth", "clientSecret"], "needs a clientId, and an issuer so that it is sent nowhere else");
    }
    if (server.oauth && Object.keys(server.headers ?? {}).some((name) => /^authorization$/i.test(name))) {
      refuse(["headers"], "sets Authorization, and so does oauth: keep one of them");
    }
  })
  .overwrite(({ args = [], type: _, ...server }) =>
    server.command ? { ...server, command: [...server.command, ...args] as z.output<typeof Command> } : server,
  );
export type ToolServerConfig = z.output<typeof ToolServer>;

export const ToolServers = z
  .record(Handle, ToolServer)
  .default({})
  .describe("MCP servers, by name. The tool TOOL of the server NAME is the capability NAME_TOOL.");

const McpServers = z
  .record(Handle, ToolServer)
  .optional()
  .describe(
    "More entries for `tools`, under the key that other MCP clients use, so that their snippets can be pasted.",
  );

const SECRET_NAME =
  /(key|token|secret|pass(word|wd|phrase)?|credentials?|auth(orization)?|cookie|(^|[_-])(pat|pwd|dsn|sig))s?([_-]|$)/i;
const PLAIN_NAME =
  /[_-](file|path|dir|url|uri|host|mode|type|method|name|user(name)?|prefix|limit|enabled|endpoint|provider)$/i;
const PLAIN_HEADER = /^(accept|content-|user-agent|http-referer|x-title)|-(version|toolsets|tools|readonly|region)$/i;

/** Returns the credentials in the servers' settings. They are found by name and form, so that paths stay readable. */
export function toolSecrets(servers: Record<string, Partial<ToolServerConfig>>): string[] {
  return Object.values(servers).flatMap(({ command = [], env = {}, url = "", headers = {} }) => {
    const words = [...command, ...Object.values(env), url];
    const named = [
      ...Object.entries(env),
      ...command.map((word, index) => [/^--?[\w-]+$/.exec(command[index - 1] ?? "")?.[0] ?? "", word]),
      ...words.flatMap((word) =>
        [...word.matchAll(/(?:^|[?&; ])([\w-]+)(?:=|: ?(?!\/))((?:Bearer )?[^&; ]+)/g)].map((it) => it.slice(1)),
      ),
    ];
    return [
      ...Object.entries(headers).flatMap(([name, value]) => (isPlainHeader(name, value) ? [] : value)),
      ...named.flatMap(([name = "", value = ""]) => (isCredential(name, value) ? value : [])),
      ...words.flatMap(
        (word) => /\w:\/\/[^:/]*:([^@]+)@|\bBearer ([^\s"']+)/.exec(word)?.slice(1).filter(Boolean) ?? [],
      ),
    ].flatMap((secret) => [secret, secret.replace(/^(Bearer|Basic|Token) /i, "")]);
  });
}

type ProgramSettings = Partial<Pick<ToolServerConfig, "command" | "env" | "url">> & { acp?: string[] | undefined };

/**
 * Returns the values that programs are given from a secret file, or from a variable that is named like a credential.
 * These are secrets wherever they appear, even as a bare argument or in the path of an address.
 */
function secretVariables(values: Map<string, string>, programs: ProgramSettings[]): string[] {
  const words = programs.flatMap(({ command = [], acp = [], env = {}, url = "" }) => [
    ...command,
    ...acp,
    ...Object.values(env),
    url,
  ]);
  return [...values]
    .filter(([name, value]) => name.startsWith("file:") || isCredential(name, value))
    .flatMap(([, value]) => (words.some((word) => word.includes(value)) ? value : []));
}

/** A reply that holds a secret is withheld, so a word such as a team's name must not become one. */
function isPlainHeader(name: string, value: string): boolean {
  return !SECRET_NAME.test(name) && (PLAIN_HEADER.test(name) || /^[a-z ._-]{1,19}$/i.test(value));
}

function isCredential(name: string, value: string): boolean {
  return SECRET_NAME.test(name) && !PLAIN_NAME.test(name) && !/^(--|\.{1,2}\/|~\/|\/[\w.-]+\/[\w./-]*$)/.test(value);
}

export const toolsConfig: ConfigSection = {
  keys: { tools: ToolServers, mcpServers: McpServers },
  // Only an entry whose name is taken stays under `mcpServers`, where `refine` reports it.
  normalize({ mcpServers, ...settings }) {
    const twice = Object.entries(mcpServers ?? {}).filter(([name]) => Object.hasOwn(settings.tools, name));
    const tools = { ...mcpServers, ...settings.tools };
    return { ...settings, tools, ...(twice.length > 0 && { mcpServers: Object.fromEntries(twice) }) };
  },
  refine({ tools, mcpServers = {} }, context, reservedPrefixes) {
    for (const name of Object.keys(mcpServers))
      context.addIssue({
        code: "custom",
        path: ["mcpServers", name],
        message: "is also under tools: keep one of them",
      });
    const names = Object.keys(tools);
    for (const name of names) {
      const taken = [...reservedPrefixes, ...names.filter((other) => other !== name)];
      const clash = taken.find((other) => `${name}_`.startsWith(`${other}_`));
      if (!clash) continue;
      const owner = reservedPrefixes.includes(clash) ? "Wardroom's own" : `those of ${clash}`;
      const message = `would name its tools ${clash}_..., like ${owner}: choose another name`;
      context.addIssue({ code: "custom", path: ["tools", name], message });
    }
  },
  secrets: ({ tools, agents }, variables) => [
    ...toolSecrets(tools),
    ...secretVariables(variables, [...Object.values(tools), ...Object.values(agents)]),
  ],
};

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    tools: typeof ToolServers;
    mcpServers: typeof McpServers;
  }
}
