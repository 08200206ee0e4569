import type { Health, NamedTool, Review } from "../features/tools/results.ts";
import { WardroomError } from "../kernel/errors.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { callAsOperator } from "./operator.ts";
import { confirmed, print, tell } from "./terminal.ts";

const DOWN = "Tool servers that are down";
const SUMMARY_CHARACTERS = 80;

interface PinOptions extends CommonOptions {
  check?: boolean;
  yes?: boolean;
  closedWorld?: string[];
}

export const toolCommands: Commands = (program) => {
  const tools = program.command("tools").description("list the tools, and see and pin their servers");

  command(tools, "show", "print each tool server's state, and then the names that rules need", true).action(
    async (place: CommonOptions) => {
      const down = await printHealth(place);
      print("\nThe names that rules need:");
      await printNames(undefined, place);
      refuseAny(down, DOWN);
    },
  );

  command(tools, "list [text]", "print only the names, or those that hold some text").action(printNames);

  command(tools, "health", "print only each tool server's state, with the cause of any fault").action(
    async (place: CommonOptions) => refuseAny(await printHealth(place), DOWN),
  );

  command(tools, "pin", "show what changed on each tool server, and write wardroom.lock")
    .option("--check", "write nothing, and fail unless every server is as it was pinned")
    .option("--yes", "ask no questions, even in a terminal")
    .option("--closed-world <server...>", "settle that these servers' reads cannot carry data outside")
    .action((options: PinOptions) => pin(options));
};

/** Returns the servers that are down. */
async function printHealth(place: CommonOptions): Promise<Health[]> {
  const [{ servers }, { terminalSafe }] = await Promise.all([
    callAsOperator<{ servers: Health[] }>(place, "tools_health"),
    import("../features/tools/review-report.ts"),
  ]);
  if (servers.length === 0) print(`There are no tool servers. Add one under tools in ${place.config}.`);
  for (const { server, state, tools: count, restarts, pauseSeconds, reason, detail, warnings } of servers) {
    const line =
      `${server}: ${state}. Tools: ${count}. Restarts: ${restarts}. ${reason ?? ""}${pauseSeconds ? ` It is tried again within ${pauseSeconds} s.` : ""}`.trimEnd();
    print([line, ...(detail?.split("\n") ?? []), ...warnings].map(terminalSafe).join("\n  "));
  }
  return servers.filter(({ state }) => state === "down");
}

async function printNames(text: string | undefined, place: CommonOptions): Promise<void> {
  const [{ tools, unlisted }, { terminalSafe }] = await Promise.all([
    callAsOperator<{ tools: NamedTool[]; unlisted: string[] }>(place, "tools_list"),
    import("../features/tools/review-report.ts"),
  ]);
  const found = tools.filter(({ name }) => name.toLowerCase().includes(text?.toLowerCase() ?? ""));
  if (text && found.length === 0) throw new WardroomError("NOT_FOUND", `No tool's name holds "${text}".`);
  const width = Math.max(...found.map(({ name }) => name.length));
  for (const { name, effect, summary } of found.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const line = summary.replace(/\s+/g, " ").trim();
    const short = line.length > SUMMARY_CHARACTERS ? `${line.slice(0, SUMMARY_CHARACTERS - 1).toWellFormed()}…` : line;
    print(`${name.padEnd(width)}  ${effect.padEnd(5)}  ${terminalSafe(short)}`);
  }
  if (unlisted.length > 0) tell(`These servers have listed no tools: ${unlisted.join(", ")}.`);
}

async function pin({ check, yes, closedWorld = [], ...place }: PinOptions): Promise<void> {
  const { servers } = await callAsOperator<{ servers: Review[] }>(place, "tools_changes");
  const { reportOf } = await import("../features/tools/review-report.ts");
  const unknown = closedWorld.find((name) => !servers.some(({ server, digest }) => server === name && digest));
  if (unknown)
    throw new WardroomError("NOT_FOUND", `--closed-world names ${unknown}, which is no tool server that answers.`);
  const asks = process.stdin.isTTY && !yes;

  const chosen = [];
  for (const review of servers) {
    const { server, state, digest, unsettled } = review;
    print(reportOf(review));
    if (check || !digest) continue;
    if (state !== "same" && asks && !(await confirmed(`Pin ${server} as shown?`))) continue;
    let openWorld: boolean | undefined = closedWorld.includes(server) ? false : undefined;
    if (openWorld === undefined && unsettled.length > 0) {
      print(
        `  Reads that need an approval once a job has read untrusted words, in case they carry data outside: ${unsettled.length}.`,
      );
      if (!asks)
        print(`  If nothing sent to ${server} can reach outsiders, run: wardroom tools pin --closed-world ${server}`);
      else if (await confirmed(`Is all that is sent to ${server} out of outsiders' reach?`)) openWorld = false;
    }
    if (state !== "same" || openWorld !== undefined) chosen.push({ server, digest, openWorld });
  }

  if (chosen.length > 0) {
    await callAsOperator(place, "tools_pin", { servers: chosen });
    print(`Pinned in wardroom.lock: ${chosen.map(({ server }) => server).join(", ")}.`);
  }
  if (check)
    refuseAny(
      servers.filter(({ state }) => state === "changed" || state === "new"),
      "Not as pinned in wardroom.lock",
    );
  refuseAny(
    servers.filter(({ state }) => state === "down"),
    "Tool servers that could not be asked",
  );
}

function refuseAny(servers: { server: string }[], what: string): void {
  if (servers.length > 0)
    throw new WardroomError("CONFLICT", `${what}: ${servers.map(({ server }) => server).join(", ")}.`);
}
