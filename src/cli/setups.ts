const json = (value: object): string => JSON.stringify(value, null, 2);

const TOKEN = `A model token spends your budget and has the tools and models under "people" in the configuration.
It can never approve or administer, and what it says in a room counts as untrusted. Make one, with your handle as NAME:`;

const EXPORT = `${TOKEN}

export WARDROOM_TOKEN=$(wardroom token create NAME --for-model)`;

const setUps = {
  "claude-code": (url: string) => `${EXPORT}

Tools:

claude mcp add --transport http --scope user wardroom ${url}/mcp --header "Authorization: Bearer $WARDROOM_TOKEN"

Models (optional), with a name from "models" as MODEL:

export ANTHROPIC_BASE_URL=${url}
export ANTHROPIC_AUTH_TOKEN=$WARDROOM_TOKEN
export ANTHROPIC_MODEL=MODEL
export ANTHROPIC_DEFAULT_HAIKU_MODEL=MODEL`,

  codex: (url: string) => `${EXPORT}

Tools, in ~/.codex/config.toml:

[mcp_servers.wardroom]
url = "${url}/mcp"
bearer_token_env_var = "WARDROOM_TOKEN"

Models (optional), in the same file, with a name from "models" as MODEL. The first three lines go above every [table]:

model = "MODEL"
model_provider = "wardroom"
web_search = "disabled"  # unless providerTools allows it

[model_providers.wardroom]
name = "Wardroom"
base_url = "${url}/v1"
env_key = "WARDROOM_TOKEN"
wire_api = "responses"`,

  cursor: (url: string) => `${EXPORT}

Tools, in ~/.cursor/mcp.json. Start Cursor from a shell that has WARDROOM_TOKEN:

${json({ mcpServers: { wardroom: { url: `${url}/mcp`, headers: { Authorization: `Bearer \${env:WARDROOM_TOKEN}` } } } })}

Models (optional): under Settings, Models, give the token as the OpenAI API key, and override the base URL with
${url}/v1. Cursor calls it from its own servers, so it must be a public https address.`,

  vscode: (url: string) => `${TOKEN}

wardroom token create NAME --for-model

Tools, in .vscode/mcp.json. VS Code asks for the token once, and stores it:

${json({
  inputs: [{ type: "promptString", id: "wardroom-token", description: "Wardroom model token", password: true }],
  servers: {
    wardroom: { type: "http", url: `${url}/mcp`, headers: { Authorization: `Bearer \${input:wardroom-token}` } },
  },
})}

Models (optional): run "Chat: Manage Language Models", add a custom endpoint, and give the token as its API key and
${url}/v1/chat/completions as its URL.`,
};

export type ClientName = keyof typeof setUps;
export const clientNames = Object.keys(setUps);

export function setUpOf(client: ClientName, url: string): string {
  return setUps[client](url);
}
