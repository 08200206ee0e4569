import { defineConfig } from "tsdown";

export default defineConfig({
  entry: ["src/bin.ts", "src/index.ts"],
  platform: "node",
  fixedExtension: false,
  // Declarations are slow to build, and only a published package needs them.
  dts: process.env.WARDROOM_TYPES === "1",
  clean: ["dist/*.js", "dist/*.ts"],
  logLevel: "warn",
});
