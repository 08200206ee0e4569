import { WardroomError } from "../../errors.ts";
import type { Core } from "../../gate/core.ts";
import type { Runner } from "../../jobs/runner.ts";

export function a2aRunner(_core: Core): Runner {
  return { run: () => Promise.reject(new WardroomError("UNAVAILABLE", "This kind of agent is not built yet.")) };
}
