import { resolve } from "node:path";
import type { Finding } from "../channels/bridge/results.ts";
import type { SetupOptions } from "../channels/matrix/admin/setup.ts";
import type { SharedRoom } from "../channels/matrix/results.ts";
import { WardroomError } from "../kernel/errors.ts";
import { type Commands, type CommonOptions, command } from "./command.ts";
import { configAt, requireConfig } from "./configuration.ts";
import { beforeEditing, callAsOperator } from "./operator.ts";
import { print, printTable, tell } from "./terminal.ts";

const REGISTRATION = "the registration file (default: wardroom-registration.yaml beside the configuration)";
const URL_OPTION = "where the homeserver reaches Wardroom (default: as before, else publicUrl or listen)";

function loadSetup(place: CommonOptions): Promise<typeof import("../channels/matrix/admin/setup.ts")> {
  requireConfig(place);
  return import("../channels/matrix/admin/setup.ts");
}

export const matrixCommands: Commands = (program) => {
  const matrix = program.command("matrix").description("connect a Matrix homeserver, and share rooms with partners");

  command(matrix, "setup", "make the tokens, and write the homeserver's registration")
    .option("--homeserver <url>", "the address of the homeserver's client API")
    .option("--server-name <name>", "the homeserver's server_name")
    .option("--allow-http", "accept a plain http homeserver beyond this machine")
    .option("--url <url>", URL_OPTION)
    .option("--registration <file>", REGISTRATION)
    .action(async (options: CommonOptions & SetupOptions) => {
      const { setUp, registrationFile } = await loadSetup(options);
      await beforeEditing(options, "matrix setup");
      await setUp(options, await configAt(options), process.env);
      const file = resolve(registrationFile(options));
      print(`Wrote ${file}. It holds both tokens: keep it, and .env, out of version control.

1. Let Synapse's user read it, and list it in homeserver.yaml:
     app_service_config_files: [${JSON.stringify(file)}]
2. Restart Synapse.
3. With Wardroom running: wardroom matrix doctor`);
    });

  command(matrix, "rotate", "make new tokens; the old ones work until --finish")
    .option("--finish", "drop the old tokens, once the homeserver has the new ones")
    .option("--url <url>", URL_OPTION)
    .option("--registration <file>", REGISTRATION)
    .action(async (options: CommonOptions & SetupOptions & { finish?: true }) => {
      const { beginRotation, finishRotation, registrationFile } = await loadSetup(options);
      await beforeEditing(options, "matrix rotate");
      if (options.finish) {
        await finishRotation(await configAt(options));
        return print("The old tokens are dropped.");
      }
      await beginRotation(options, await configAt(options), process.env);
      print(`Wrote new tokens to ${registrationFile(options)}. Both the old and the new ones work now.
Let Synapse's user read that file, restart Synapse, and then run: wardroom matrix rotate --finish`);
    });

  command(matrix, "doctor", "try the way to the homeserver and back; exits 0 only if it works").action(
    async (place: CommonOptions) => {
      type Report = { healthy: boolean; findings: Finding[] };
      const { healthy, findings } = await callAsOperator<Report>(place, "matrix_doctor");
      printTable(findings.map(({ state, text }) => [state, text]));
      if (!healthy)
        throw new WardroomError("UNAVAILABLE", "Matrix does not work yet: mend the first check that failed.");
    },
  );

  command(matrix, "federate <name>", "make a new room to share with partners, and print its id")
    .requiredOption("--invite <id...>", "the Matrix ids of partners' users, and of local users to moderate it")
    .option("--agent <handle...>", "agents to invite")
    .action(async (name: string, options: CommonOptions & { invite: string[]; agent?: string[] }) => {
      const input = { name, invite: options.invite, agents: options.agent };
      const { room, servers, invited, notInvited } = await callAsOperator<SharedRoom>(
        options,
        "matrix_federate",
        input,
      );
      print(room);
      tell(`Only ${servers.join(" and ")} can take part. Invited: ${invited.join(", ") || "nobody"}.`);
      if (notInvited.length === 0) return;
      const causes = notInvited.map(({ user, reason }) => `${user} was not invited. ${reason}`);
      const advice =
        "Check that the servers federate, and both sides' border policies. A moderator can then invite them.";
      throw new WardroomError("UNAVAILABLE", [...causes, advice].join("\n"));
    });

  command(matrix, "link <id> <person>", "let a Matrix id stand for a person, with their groups and budget").action(
    async (mxid: string, person: string, place: CommonOptions) => {
      const { users } = await callAsOperator<{ users: { name: string }[] }>(place, "users_list");
      if (!users.some(({ name }) => name === person))
        throw new WardroomError("NOT_FOUND", `There is no person named "${person}". Add them with: wardroom user add`);
      await beforeEditing(place, "matrix link");
      (await import("../channels/matrix/admin/setup.ts")).link(await configAt(place), mxid, person);
      print(`${mxid} now stands for ${person}.`);
    },
  );
  command(matrix, "unlink <id>", "let a Matrix id stand for itself again").action(
    async (mxid: string, place: CommonOptions) => {
      await beforeEditing(place, "matrix unlink");
      (await import("../channels/matrix/admin/setup.ts")).unlink(await configAt(place), mxid);
      print(`${mxid} is no longer linked.`);
    },
  );
};
