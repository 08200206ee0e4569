import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freshClone, run, shellEnv } from "../fixtures/checkout.ts";
import { CACHE } from "../fixtures/python.ts";

const LTS = 26;

test(`on a fresh clone, npm test passes on Node ${LTS}`, async () => {
  const prefix = join(CACHE, `node-${LTS}`);
  if (!existsSync(prefix))
    await run(".", ["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", `nodejs=${LTS}`]);
  const shell = shellEnv();
  const env = { ...shell, PATH: `${join(prefix, "bin")}:${shell.PATH}`, npm_config_nodedir: prefix, NO_COLOR: "1" };
  const clone = await freshClone();
  expect(await run(clone, ["node", "--version"], env)).toMatch(`v${LTS}.`);
  expect(await run(clone, ["npm", "test"], env)).toMatch(/Tests +\d+ passed/);
});
