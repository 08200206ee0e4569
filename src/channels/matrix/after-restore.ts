import { type RestoreStep, runStatement } from "../../kernel/store/restore-steps.ts";
import { skipUnforwardedEvents } from "../bridge/event-follower.ts";
import { FORWARD_CURSOR } from "./tables.ts";

export const matrixRestoreSteps: RestoreStep[] = [
  runStatement((db) => db.updateTable("matrix_events").set({ parked: null }).where("parked", "is not", null)),
  // Agents act as if they had just joined, so what the homeserver got after the backup is history and starts no job.
  runStatement((db) => db.updateTable("matrix_rooms").set({ cursor: null })),
  runStatement((db, $) => db.updateTable("matrix_members").set({ since: $.now })),
  skipUnforwardedEvents(FORWARD_CURSOR),
];
