import { defineConfig } from "tsdown";

export default defineConfig({
  entry: ["src/bin.ts", "src/index.ts"],
  platform: "node",
  fixedExtension: false,
  // Declarations are slow to build, so only `npm run build` asks for them.
  dts: false,
  clean: ["dist/*.js", "dist/*.ts"],
  logLevel: "warn",
});
