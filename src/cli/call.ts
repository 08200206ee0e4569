import type { Verdict } from "../audit/verify.ts";
import { messageOf, WardroomError } from "../errors.ts";
import { holdsData } from "../store/folder.ts";
import { type Commands, command, type Place, print } from "./command.ts";
import { callAsOperator } from "./operator.ts";

export const callCommands: Commands = (program, host) => {
  command(program, "call <capability> [json]", "call a capability as the operator, and print its JSON result").action(
    async (name: string, json: string | undefined, place: Place) => {
      const result = await callAsOperator<{ isError?: boolean }>(host, place, name, parseInput(json ?? "{}"));
      print(JSON.stringify(result, null, 2));
      if (result.isError)
        throw new WardroomError("UNAVAILABLE", `${name} reported an error, which its result describes.`);
    },
  );

  const audit = program.command("audit").description("work with the audit log");
  command(audit, "verify", "check the audit log; exits 0 only if it is whole").action(async (place: Place) => {
    if (!holdsData(place.data))
      throw new WardroomError("NOT_FOUND", `There is no data folder at ${place.data}. Name it with --data.`);
    const { whole, records, problems } = await callAsOperator<Verdict>(host, place, "audit_verify");
    if (!whole) throw new WardroomError("CONFLICT", ["The audit log is not whole.", ...problems].join("\n"));
    print(`The audit log is whole: ${records} records.`);
  });
};

function parseInput(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new WardroomError(
      "INVALID_INPUT",
      `The input is not valid JSON: ${messageOf(error)}. Put it in single quotes.`,
    );
  }
}
