import { join } from "node:path";
import { expect, test } from "vitest";
import { freshClone, run, shellEnv } from "../fixtures/checkout.ts";
import { scratch } from "../fixtures/wardroom.ts";
import { tellStory } from "./story.ts";

// Each install may compile SQLite.
const SLOW = { timeout: 900_000 };

async function installAndTell(source) {
  const cwd = scratch({ "package.json": "{}" });
  await run(cwd, ["npm", "install", "--engine-strict", source]);
  await tellStory([join(cwd, "node_modules", ".bin", "wardroom"), "serve"], { cwd });
  const exported = 'console.log(typeof (await import("wardroom")).createWardroom)';
  expect(await run(cwd, ["node", "--input-type=module", "--eval", exported])).toBe("function\n");
}

test("on a fresh clone npm start tells the whole story, and so does the package that it packs", SLOW, async () => {
  const clone = await freshClone();
  await tellStory(["npm", "start"], { cwd: clone, env: shellEnv() });
  expect(await run(clone, ["git", "status", "--porcelain"])).toBe("");
  const tarball = (await run(clone, ["npm", "pack", "--silent"])).trim().split("\n").at(-1);
  await installAndTell(join(clone, tarball));
});

test("installed from a git URL, wardroom serve tells the whole story", SLOW, async () => {
  await installAndTell(`git+file://${await freshClone()}`);
});
