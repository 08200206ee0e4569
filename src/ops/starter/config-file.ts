import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { dirname, join, relative } from "node:path";
import { Handle } from "../../kernel/config/fields.ts";
import { parseListen, reservedHandles } from "../../kernel/config/schema.ts";
import { packageRoot } from "../../kernel/version.ts";
import { ASSISTANT, writeExampleSkill } from "./assistant.ts";

/** Writes the starter configuration unless one exists, and returns whether it did. */
export function writeStarter(file: string, env: Record<string, string | undefined>): boolean {
  if (existsSync(file)) return false;
  const folder = dirname(file);
  mkdirSync(join(folder, "notes"), { recursive: true });
  writeExampleSkill(folder);
  const schema = relative(folder, join(packageRoot, "docs", "wardroom.schema.json"));
  writeFileSync(file, starter(schema, addressKeys(env.WARDROOM_LISTEN ?? "localhost:7420"), firstHandle()), {
    flag: "wx",
  });
  return true;
}

/** Browsers offer passkeys on the name localhost, and never on an IP address. */
function addressKeys(listen: string): string {
  const { host, port } = parseListen(listen);
  const key = `listen: ${JSON.stringify(host === "127.0.0.1" ? `localhost:${port}` : listen)}`;
  return host === "0.0.0.0" ? `${key}\npublicUrl: http://localhost:${port}` : key;
}

function firstHandle(): string {
  try {
    const name = Handle.parse(userInfo().username.toLowerCase());
    return [...reservedHandles, "root", "node", "docs", "notes", "assistant"].includes(name) ? "owner" : name;
  } catch {
    // The user's name is not a valid handle, or there is none, as in a container that runs under a bare user id.
    return "owner";
  }
}

function starter(schema: string, address: string, admin: string): string {
  return `# yaml-language-server: $schema=${schema}
# Wardroom's configuration. A saved change takes effect within seconds, and "wardroom check" validates it.
version: 1
${address}

# Until someone has signed in, "wardroom serve" prints a login link for this admin.
firstAdmin: ${admin}

models:
  # "scripted" is a fixed script, not a model: it needs no key and no network.
  # An admin replaces it in the app, under Agents. So does "wardroom init", from a key in your environment or Ollama.
  main:
    provider: scripted

tools:
  # The filesystem MCP server, confined to one folder. Its tools are named notes_...
  notes:
    command: [mcp-server-filesystem, ./notes]

knowledge:
  # Wardroom's own manual. For your documents: wardroom knowledge add PATH --readers everyone
  manual: true
  # Who may upload documents in the app.
  uploaders: [everyone]

# Who may make agents in the app, and the most that they may give them. "wardroom tools" lists the names.
builders:
  - who: [everyone]
    models: [main]
    allow: [knowledge_search, memory_save, memory_list, memory_search, memory_forget, workspace_run, notes_list_directory, notes_read_text_file]
    ask: [notes_write_file]
    skills: [./skills]
  # Remove this entry if an admin should not be able to give an agent every model and tool in this file.
  - who: [admins]
    models: ["*"]
    allow: ["*"]

agents:
  docs:
    description: Answers from your documents and Wardroom's manual.
    model: main
    instructions: Answer from the team's documents, or from the manual if the question is about Wardroom. Search first, and quote what you find.
    allow: [knowledge_search]

  notes:
    description: Keeps notes, and asks before it writes.
    model: main
    instructions: Keep the team's notes, one Markdown file each, in the folder ".". List it before you write.
    # An agent has nothing but its rules. These run unasked,
    allow: [notes_list_directory, notes_read_text_file, notes_read_multiple_files]
    # and this one waits for a person.
    ask: [notes_write_file]

  # It needs a real model to use any of this.
  assistant:
    description: ${ASSISTANT.description}
    model: main
    instructions: ${ASSISTANT.instructions}
    allow: [${ASSISTANT.allow.join(", ")}]
    # Each folder in there that has a SKILL.md is a procedure that it can follow.
    skills: [${ASSISTANT.skills.join(", ")}]
`;
}
