import { existsSync } from "node:fs";
import { type Commands, command, type Place, print } from "./command.ts";
import { noConfig } from "./operator.ts";

export const checkCommands: Commands = (program, host) => {
  command(program, "check", "validate the configuration").action(async ({ config: file }: Place) => {
    if (!existsSync(file)) throw noConfig(file);
    const { models, tools, agents } = await (await host()).checkConfig(file);
    const count = (things: object): number => Object.keys(things).length;
    print(`${file} is valid. Models: ${count(models)}. Tool servers: ${count(tools)}. Agents: ${count(agents)}.`);
  });
};
