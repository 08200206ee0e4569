import { once } from "node:events";
import { type Commands, command, type Place, print } from "./command.ts";
import { announce } from "./running.ts";

export const serveCommands: Commands = (program, host) => {
  command(program, "serve", "run the server").action(async (place: Place) => {
    const stop = Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
    const wardroom = await (await host()).createWardroom(place);
    let retract = (): void => {};
    try {
      retract = announce(place.data, await wardroom.serve(), wardroom.core.identity.operatorToken);
      print(`Wardroom is ready at ${wardroom.core.publicUrl()}`);
      await stop;
    } finally {
      await wardroom.close();
      retract();
    }
  });
};
