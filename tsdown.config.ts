import { defineConfig } from "tsdown";

/** Node would load their 430 files one by one, which took a third of a command's time. */
const bundled = ["kysely", "yaml", "zod"];

/** The `z` that the package exports, and all types, stay those of the installed copy. */
const isBundled = (id: string, importer = "") => bundled.includes(id) && !/src[\\/]index\.ts$|\.d\.ts$/.test(importer);

export default defineConfig({
  entry: {
    bin: "src/bin.ts",
    index: "src/index.ts",
    extract: "src/kernel/documents/worker/main.ts",
    embed: "src/features/knowledge/workers/embed.ts",
    shell: "src/features/workspace/shell/main.ts",
    validator: "src/features/tools/json-schema/worker.ts",
    client: "src/sdk/client/client.ts",
    surface: "surface/index.ts",
  },
  platform: "node",
  deps: { alwaysBundle: isBundled, onlyBundle: bundled },
  copy: bundled.map((name) => ({ from: `node_modules/${name}/LICENSE`, rename: `${name}.LICENSE` })),
  outputOptions: { comments: { jsdoc: false } },
  fixedExtension: false,
  // Declarations are slow to build, so a bare `tsdown` leaves them out. scripts/build.js adds them.
  dts: { enabled: false, entry: ["src/index.ts", "src/sdk/client/client.ts", "surface/index.ts"] },
  clean: ["dist/*.js", "dist/*.ts"],
  logLevel: "warn",
  checks: { pluginTimings: false },
});
