import { existsSync } from "node:fs";
import { Argument, Option } from "commander";
import { WardroomError } from "../errors.ts";
import { type Commands, command, type Host, type Place, print, tell } from "./command.ts";
import { noConfig } from "./operator.ts";
import { runningServers } from "./running.ts";
import { type ClientName, clientNames, setUpOf } from "./setups.ts";

type Options = Place & { url?: string };

export const connectCommands: Commands = (program, host) => {
  command(program, "connect", "print the set-up that gives a client its tools and models from here")
    .addArgument(new Argument("<client>").choices(clientNames))
    .option("--url <url>", "the server's address (default: from the configuration)")
    .action(async (client: ClientName, options: Options) => {
      print(setUpOf(client, options.url ? await checked(options.url) : await configuredAddress(host, options)));
    });

  command(program, "mcp", "serve MCP on stdio, from a running server, with the token in WARDROOM_TOKEN")
    .addOption(
      new Option("--url <url>", "the server's address (default: the one on this data folder)").env("WARDROOM_URL"),
    )
    .action(async ({ url, data }: Options) => {
      const token = process.env.WARDROOM_TOKEN;
      if (!token) {
        const message = "WARDROOM_TOKEN is not set. Make a token with: wardroom token create NAME --for-model";
        throw new WardroomError("UNAUTHENTICATED", message);
      }
      const address = url ? await checked(url) : runningServers(data)[0]?.url;
      if (!address) {
        const message = `No server runs on ${data}. Start one with wardroom serve, or name it with --data or --url.`;
        throw new WardroomError("UNAVAILABLE", message);
      }
      await (await import("./bridge.ts")).bridge(address, token);
    });
};

async function checked(url: string): Promise<string> {
  const { HttpUrl, isLoopback } = await import("../config/fields.ts");
  if (!HttpUrl.safeParse(url).success)
    throw new WardroomError("INVALID_INPUT", "--url must be an http or https address.");
  const { protocol, hostname, origin, pathname } = new URL(url);
  if (protocol === "http:" && !isLoopback(hostname)) tell(`The token will travel to ${origin} unencrypted. Use https.`);
  return origin + pathname.replace(/(\/mcp)?\/*$/, "");
}

async function configuredAddress(host: Host, { config, data }: Place): Promise<string> {
  if (!existsSync(config)) throw noConfig(config);
  const { publicUrl, listen } = await (await host()).checkConfig(config);
  const local = runningServers(data)[0]?.url ?? `http://${listen.replace(/^(0\.0\.0\.0|\[::\]):/, "127.0.0.1:")}`;
  return publicUrl?.replace(/\/+$/, "") ?? local;
}
