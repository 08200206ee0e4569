import type { Command } from "commander";
import { WardroomError } from "../kernel/errors.ts";
import type { PauseView } from "../kernel/jobs/results.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { callAsOperator } from "./operator.ts";
import { print, printTable } from "./terminal.ts";

interface Options extends CommonOptions {
  room?: string;
  all?: true;
  reason?: string;
}

interface Change {
  changed: boolean;
  pauses: PauseView[];
}

type Target = Pick<PauseView, "agent" | "room" | "everything">;

export const pauseCommands: Commands = (program) => {
  const targeted = (verb: string, description: string): Command =>
    command(program, `${verb} [agent]`, description)
      .option("--room <room>", "every agent, in this room")
      .option("--all", "everything, which is also the default");

  targeted("pause", "pause an agent, a room or everything")
    .option("--reason <text>", "shown to everyone whose work it holds up")
    .action(async (agent: string | undefined, options: Options) => {
      const target = targetOf(agent, options);
      const { changed } = await callAsOperator<Change>(options, "pauses_add", {
        ...target,
        reason: options.reason,
      });
      print(`${changed ? "Paused" : "Already paused:"} ${nameOf(target)}.`);
      if (!changed && options.reason) print("Its reason is now the one that you gave.");
    });

  targeted("resume", "end a pause").action(async (agent: string | undefined, options: Options) => {
    const target = targetOf(agent, options);
    const { changed, pauses } = await callAsOperator<Change>(options, "pauses_remove", target);
    print(changed ? `Resumed ${nameOf(target)}.` : `There was no pause on ${nameOf(target)}.`);
    if (pauses.length > 0) print(`Still paused: ${pauses.map(nameOf).join(", ")}.`);
  });

  command(program, "pauses", "list what is paused").action(async (place: CommonOptions) => {
    const { pauses } = await callAsOperator<Change>(place, "pauses_list");
    if (pauses.length === 0) return print("Nothing is paused.");
    printTable([["PAUSED", "BY", "SINCE", "REASON"], ...pauses.map((it) => [nameOf(it), it.by, it.at, it.reason])]);
  });
};

function targetOf(agent: string | undefined, { room, all }: Options): Target {
  if ([agent, room, all].filter((it) => it !== undefined).length > 1)
    throw new WardroomError("INVALID_INPUT", "Give at most one of an agent, --room and --all.");
  if (agent !== undefined) return { agent };
  return room === undefined ? { everything: true } : { room };
}

function nameOf({ agent, room }: Target): string {
  return agent ?? (room ? `the room ${room}` : "everything");
}
