import { startStage, textOf } from "../conversation/stage.ts";
import { toolResults } from "../fixtures/provider.ts";

const RULES = ["files_*", "web_*", "memory_*", "triggers_*"];

/** The conversation stage, in which scribe may also keep notes and schedule. pm keeps notes of its own. */
export async function startAssistant({ settings, ...more } = {}, options = {}) {
  const agents = {
    scribe: { model: "main", askers: ["ada", "ben"], allow: RULES, ask: ["files_send"] },
    pm: { model: "main", allow: ["memory_*"] },
    plain: { model: "main" },
  };
  const stage = await startStage({ ...more, settings: { agents, ...settings } }, options);

  /** Has `who` ask, with the model playing these turns of calls, and returns the model's last request. */
  async function ask(who, room, turns = [], text = "@scribe go") {
    stage.play(...turns);
    await who.reply(await who.ask(room, text));
    return stage.turns().at(-1);
  }
  return {
    ...stage,
    ask,
    /** Returns all that the model is sent when `who` asks in this room. */
    prompt: async (who, room, text) => textOf(await ask(who, room, [], text)),
    /** Has the agent make one call, and returns what the model is told of it. */
    result: async (who, room, name, input = {}) => toolResults(await ask(who, room, [[[name, input]]])).at(-1),
    notes: async (who) => (await who.call("memory_list")).notes,
    forget: (room) => stage.ada.call("rooms_forget", { room }),
  };
}
