import { type Definition, type Options, orNone, SEARCH } from "./definition.ts";

export interface Template {
  id: string;
  title: string;
  /** A handle to suggest. */
  name: string;
  /** Its `allow` holds the starts of the names of the tools that would help, of which the builder may be able to give only some. */
  definition: Definition;
}

const FROM_DOCUMENTS =
  "Search the documents before you answer, and link the passage that you rely on. If they do not answer the question, say so, and do not guess.";

export const templates: Template[] = [
  {
    id: "hr",
    title: "HR assistant",
    name: "hr",
    definition: {
      description: "Answers questions about leave, pay and other policies.",
      instructions: `You answer colleagues' questions about our people policies.\n\n${FROM_DOCUMENTS}\n\nFor anything about one person's own case, send them to HR.`,
      allow: [SEARCH],
      sources: [],
    },
  },
  {
    id: "documents",
    title: "Expert on some documents",
    name: "expert",
    definition: {
      description: "Answers from the documents that it is given.",
      instructions: `You answer questions about our documents, briefly.\n\n${FROM_DOCUMENTS}`,
      allow: [SEARCH],
      sources: [],
    },
  },
  {
    id: "editor",
    title: "Writing editor",
    name: "editor",
    definition: {
      description: "Makes a text clearer and shorter.",
      instructions:
        "You edit the text that you are given. Keep its meaning, its language and its author's voice. Give the new text first, then list the changes that matter.",
    },
  },
  {
    id: "analyst",
    title: "Data analyst",
    name: "analyst",
    definition: {
      description: "Works out figures from the files that you attach.",
      instructions:
        "You answer questions about attached spreadsheets and data files. Calculate each figure, and never estimate one. Say how you got it, and which rows you left out.",
      allow: ["workspace_run"],
    },
  },
  {
    id: "assistant",
    title: "Team assistant",
    name: "helper",
    definition: {
      description: "Helps with daily work, remembers, and follows up.",
      instructions: "You help the team with its daily work. Be brief. Ask when a request is unclear.",
      allow: [SEARCH, "memory_", "triggers_add"],
    },
  },
  { id: "blank", title: "Blank", name: "", definition: {} },
];

/** Returns a template's definition, with only what this builder may give. */
export function startFrom({ definition }: Template, { tools, models }: Options): Definition {
  const wanted = tools.filter(({ name }) => definition.allow?.some((pattern) => name.startsWith(pattern)));
  const namesOf = (runs: boolean): string[] | undefined =>
    orNone(wanted.filter(({ mayRun }) => mayRun === runs).map(({ name }) => name));
  // Without transcripts, nobody could see why a new agent answers badly. The form shows the choice.
  return { keepTranscripts: "7d", ...definition, model: models[0], allow: namesOf(true), ask: namesOf(false) };
}
