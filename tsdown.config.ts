import { defineConfig } from "tsdown";

export default defineConfig({
  entry: ["src/bin.ts", "src/index.ts"],
  platform: "node",
  fixedExtension: false,
  // Declarations are slow to build, so a bare `tsdown` leaves them out. The npm scripts ask for them.
  dts: false,
  clean: ["dist/*.js", "dist/*.ts"],
  logLevel: "warn",
});
