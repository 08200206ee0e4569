import { existsSync } from "node:fs";
import { join } from "node:path";

/** Whether Wardroom has used this data folder before. */
export function holdsData(folder: string): boolean {
  return ["wardroom.db", "secret.key", "checkpoints", "running"].some((name) => existsSync(join(folder, name)));
}
