import { test } from "vitest";
import { BIN } from "../fixtures/wardroom.ts";
import { tellStory } from "./story.ts";

test("G3, J1: on the starter, a write that is approved after a SIGKILL runs once and is answered once", () =>
  tellStory([process.execPath, BIN, "serve"]));
