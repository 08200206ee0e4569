import { messageOf, WardroomError } from "../kernel/errors.ts";
import { type Commands, type CommonOptions, collect, command, numeric } from "./command.ts";
import { callAsOperator } from "./operator.ts";
import { print, printTable, tell } from "./terminal.ts";

interface NewPersonOptions extends CommonOptions {
  admin?: true;
  email?: string;
  invite: boolean;
  displayName?: string;
  group?: string[];
  room?: string[];
}

export const accountCommands: Commands = (program) => {
  async function printLink(place: CommonOptions, capability: string, input: object): Promise<void> {
    const { name, link, invited } = await callAsOperator<{ name: string; link: string; invited?: true }>(
      place,
      capability,
      input,
    );
    if (invited) tell(`${name} is being sent an invitation by email.`);
    tell(`This link signs ${name} in once, within a day:`);
    print(link);
  }
  const printToken = async (place: CommonOptions, capability: string, input: object): Promise<void> =>
    print((await callAsOperator<{ token: string }>(place, capability, input)).token);

  const user = program.command("user").description("manage people");
  command(user, "add <name>", "add a person, and print their one-time login link")
    .option("--admin", "make them an admin")
    .option("--email <address>", "their email address, which nobody else can have")
    .option("--no-invite", "send no invitation to that address")
    .option("--display-name <text>", "the name that the web app shows, such as their full name")
    .option("--group <group>", "put them in a group; may be repeated", collect)
    .option("--room <room>", "add them to a room; may be repeated", collect)
    .action(async (name: string, options: NewPersonOptions) => {
      const { admin, email, invite, displayName, group: groups } = options;
      await printLink(options, "users_add", { name, admin, email, invite, displayName, groups });
      for (const room of options.room ?? []) {
        await callAsOperator(options, "rooms_invite", { room, member: name }).catch((error) => {
          const next = `wardroom call rooms_invite '${JSON.stringify({ room, member: name })}'`;
          throw new WardroomError(
            "CONFLICT",
            `${name} was added, but not to ${room}. ${messageOf(error)} To try again: ${next}`,
          );
        });
      }
    });
  command(user, "link <name>", "print a new one-time login link, and end their earlier ones").action(
    (name: string, place: CommonOptions) => printLink(place, "users_link", { name }),
  );
  command(user, "email <name> [address]", "set a person's email address")
    .option("--remove", "remove it instead")
    .action(async (name: string, email: string | undefined, options: CommonOptions & { remove?: true }) => {
      if (!email === !options.remove) throw new WardroomError("INVALID_INPUT", "Give either an address or --remove.");
      await callAsOperator(options, "users_update", { name, email: email ?? null });
      print(email ? `${name}'s address is ${email}.` : `${name} has no address.`);
    });
  command(user, "disable <name>", "end a person's tokens, sessions and jobs, and delete their notes").action(
    async (name: string, place: CommonOptions) => {
      await callAsOperator(place, "users_disable", { name });
      print(`${name} is disabled.`);
    },
  );
  user
    .command("remove [name]", { hidden: true })
    .aliases(["delete", "rm"])
    .allowUnknownOption()
    .allowExcessArguments()
    .action((name = "NAME") => {
      const message = `A person cannot be removed, because messages and the audit log name them. To end their access, run: wardroom user disable ${name}`;
      throw new WardroomError("INVALID_INPUT", message);
    });
  command(user, "enable <name>", "let a disabled person back in").action((name: string, place: CommonOptions) =>
    printLink(place, "users_enable", { name }),
  );
  command(user, "readmit", "after a restore, let back in everyone who is still held").action(
    async (place: CommonOptions) => {
      const { names } = await callAsOperator<{ names: string[] }>(place, "users_readmit");
      print(names.length > 0 ? `Let back in: ${names.join(", ")}.` : "Nobody is held.");
    },
  );
  command(user, "bind <name> <subject>", "let an account at the identity provider sign in as this person").action(
    async (name: string, subject: string, place: CommonOptions) => {
      await callAsOperator(place, "users_bind", { name, subject });
      print(
        `${name} is bound. From their next sign-in, the provider decides their groups and whether they are an admin.`,
      );
    },
  );
  command(user, "unbind <name>", "undo that, and end their sessions and tokens").action(
    async (name: string, place: CommonOptions) => {
      await callAsOperator(place, "users_unbind", { name });
      print(`${name} is unbound.`);
    },
  );
  command(user, "list", "list people").action(async (place: CommonOptions) => {
    type User = {
      name: string;
      admin: boolean;
      disabled: boolean;
      held?: true;
      suspended?: true;
      groups: string[];
      email?: string;
    };
    const { users } = await callAsOperator<{ users: User[] }>(place, "users_list");
    const role = ({ admin, disabled, held, suspended }: User): string =>
      held
        ? admin
          ? "admin, held"
          : "held"
        : suspended
          ? "suspended"
          : disabled
            ? "disabled"
            : admin
              ? "admin"
              : "member";
    printTable([
      ["NAME", "ROLE", "GROUPS", "EMAIL"],
      ...users.map((it) => [it.name, role(it), it.groups.join(", "), it.email ?? ""]),
    ]);
  });

  const token = program.command("token").description("manage tokens");
  command(token, "create <name>", "print a new token for a person or an agent")
    .option("--for-model", "for a model client: it can never approve or administer")
    .option("--label <text>", "what it is for, to tell it from the others")
    .option("--days <days>", "how long it lasts (default: 90)", numeric)
    .action((name: string, options: CommonOptions & { forModel?: true; days?: number; label?: string }) =>
      printToken(options, "tokens_create", {
        name,
        forModel: options.forModel,
        days: options.days,
        label: options.label,
      }),
    );
  command(token, "list <name>", "list a person's or an agent's tokens and sessions").action(
    async (name: string, place: CommonOptions) => {
      type Token = { id: string; kind: string; expiresAt: string; usedAt: string | null; label?: string };
      const { tokens } = await callAsOperator<{ tokens: Token[] }>(place, "tokens_list", { name });
      printTable([
        ["ID", "KIND", "EXPIRES", "LAST USED", "LABEL"],
        ...tokens.map(({ id, kind, expiresAt, usedAt, label = "" }) => [id, kind, expiresAt, usedAt ?? "-", label]),
      ]);
    },
  );
  command(token, "rotate <id>", "print a token's replacement; the old one works for the overlap")
    .option("--overlap <minutes>", "the overlap (default: 60)", numeric)
    .action((id: string, options: CommonOptions & { overlap?: number }) =>
      printToken(options, "tokens_rotate", { id, overlapMinutes: options.overlap }),
    );
  command(token, "revoke <id>", "end a token or a session at once").action(async (id: string, place: CommonOptions) => {
    await callAsOperator(place, "tokens_revoke", { id });
    print(`${id} is revoked.`);
  });
};
