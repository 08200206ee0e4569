// Builds the server with its type declarations. tsdown's own command would warn each user of Node 20.
import { build } from "tsdown";

await build({ dts: { enabled: true }, logLevel: "warn" });
