import { systemClock } from "../kernel/clock.ts";
import { WardroomError } from "../kernel/errors.ts";
import type { Commands } from "./command.ts";
import { print } from "./terminal.ts";

/** The address of the role that owns the tables. No server is given it. */
export function ownerAddress(): string | undefined {
  return process.env.WARDROOM_DATABASE_OWNER || undefined;
}

export const dbCommands: Commands = (program) => {
  program
    .command("db")
    .description("work with a PostgreSQL database")
    .command("migrate")
    .description("make or upgrade the tables, as the role whose address is in WARDROOM_DATABASE_OWNER")
    .option("--serving-role <name>", "the servers' role: it gets every table, and can only add to the audit")
    .action(async ({ servingRole }: { servingRole?: string }) => {
      const url = ownerAddress();
      if (!url || !/^postgres(ql)?:\/\//.test(url)) {
        const message = "Set WARDROOM_DATABASE_OWNER to the postgres:// address of the role that owns the tables.";
        throw new WardroomError("INVALID_INPUT", message);
      }
      const [
        { openStore },
        { grantServing, grantToRoles, servingRoles },
        { prepareVectors },
        { createLog },
        { migrations },
        { isPrepared },
      ] = await Promise.all([
        import("../kernel/store/open.ts"),
        import("../kernel/store/roles.ts"),
        import("../features/knowledge/vectors.ts"),
        import("../kernel/log.ts"),
        import("../app.ts"),
        import("../kernel/store/migrations.ts"),
      ]);
      const store = await openStore(
        "",
        url,
        migrations,
        systemClock,
        createLog(process.stderr, String),
        () => ({
          database: url,
          givenIn: "WARDROOM_DATABASE_OWNER",
        }),
        "migration",
      );
      try {
        // The serving role cannot make this table when an embedding model first needs it.
        const vectors = await store.write(prepareVectors).then(
          () => "",
          () => " There is no pgvector: to use an embedding model, install it and migrate again.",
        );
        await store.write(async (tx) => {
          await grantToRoles(tx, await servingRoles(tx));
          if (servingRole) await grantServing(tx, servingRole);
        });
        print(`The tables are up to date.${vectors}`);
        if (await store.write(isPrepared)) print("The older servers go on serving until the first new one starts.");
        if (servingRole) print(`${servingRole} can serve, and cannot change or delete audit records.`);
      } finally {
        await store.close();
      }
    });
};
