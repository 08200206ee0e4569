import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkConfig } from "../../src/app.ts";
import { filesOfSkill, readSkills } from "../../src/features/skills/folder.ts";
import { scratch } from "../fixtures/wardroom.ts";
import { PATIENCE, startStage } from "./stage.ts";

const skill = (head, body = "Do it.") => `---\n${head}\n---\n${body}\n`;
const asOnWindows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
const load = (name, file) => ["skills_load", { name, file }];

test("a model is told of its skills, loads one, and runs its scripts", { timeout: 2 * PATIENCE }, async () => {
  const files = {
    "skills/notes/SKILL.md": asOnWindows(
      skill("name: release-notes\ndescription: Writes release notes.", "Run {baseDir}/scripts/count.sh first."),
    ),
    "skills/notes/scripts/count.sh": asOnWindows('#!/bin/bash\nset -e\nwc -l < "$1"\n'),
    "skills/notes/scripts/style.py": asOnWindows(
      'from pathlib import Path\nprint((Path(__file__).parent.parent / "STYLE.md").read_text())\n',
    ),
    "skills/notes/STYLE.md": "Be brief.",
    "skills/notes/.env": "marmalade",
    "skills/deploy/SKILL.md": skill("description: Deploys.\ndisable-model-invocation: true"),
    "other/SKILL.md": skill("name: other\ndescription: Not given."),
  };
  const { server, run, ada } = await startStage(
    { agent: { skills: ["./skills"] }, workspace: { seconds: 600 } },
    { files },
  );
  symlinkSync(join(server.folder, "wardroom.yaml"), join(server.folder, "skills/notes/config"));
  const { results, messages } = await run(
    [
      load("release-notes"),
      load("release-notes", "./style.md"),
      "cd /skills/release-notes; scripts/count.sh ~/log.txt; scripts/style.py; ls -A; rm STYLE.md",
      "cat /skills/release-notes/STYLE.md",
      ...["config", ".env", "../../wardroom.yaml"].map((file) => load("release-notes", file)),
      load("other"),
    ],
    { files: { "log.txt": "a\nb\n" } },
  );
  expect(messages[0].content).toContain(
    "- deploy: Deploys. (Use it only when the asker names it.)\n- release-notes: Writes release notes.",
  );
  expect(messages[0].content).not.toContain("count.sh");
  expect(results[0]).toMatch(
    /^Run \/skills\/release-notes\/scripts\/count.sh first.\n\n.*are STYLE.md, scripts\/count.sh, scripts\/style.py\./,
  );
  expect(results[1]).toBe("Be brief.");
  expect(results[2]).toMatchObject({
    stdout: expect.stringMatching(/^2\nBe brief.\n(SKILL.md\n|STYLE.md\n|scripts\n){3}$/),
    stderr: "",
  });
  expect(results[3].stdout).toBe("Be brief.");
  for (const refused of results.slice(4, 7)) expect(refused).toContain("has no such file");
  expect(results[7]).toContain("Use one of: deploy, release-notes.");

  // An edit needs no restart, and a skill that breaks meanwhile costs no job its answer.
  writeFileSync(join(server.folder, "skills/deploy/SKILL.md"), skill("description: Deploys.", "Ask first."));
  expect((await run([load("deploy")])).results).toEqual(["Ask first."]);
  writeFileSync(join(server.folder, "skills/deploy/SKILL.md"), "Broken.");
  expect((await run([])).reply.text).toBe("Done.");
  expect(JSON.stringify(await ada.read("plans"))).toContain("works without a skill that cannot be read");
});

test("a link in a skill is followed, unless it leads out, to a dot file or round in a loop", {
  tags: ["I5"],
}, async () => {
  // This is how Kubernetes mounts a ConfigMap.
  const directory = scratch({
    "a/..2027/SKILL.md": skill("description: b"),
    "a/scripts/run.sh": "",
    "a/.env": "",
    "a/.git/config": "",
    "outside.md": "",
  });
  const links = { "..data": "..2027", "SKILL.md": "..data/SKILL.md", bin: "scripts", "scripts/up": ".." };
  const leftOut = { settings: ".env", history: ".git", "other.md": "../outside.md", broken: "missing" };
  for (const [name, target] of Object.entries({ ...links, ...leftOut }))
    symlinkSync(target, join(directory, "a", name));
  const files = await filesOfSkill({ hiddenPaths: () => [] }, readSkills({ directory }, "a")[0]);
  expect(files.map(({ path }) => path)).toEqual(["SKILL.md", "bin/run.sh", "scripts/run.sh"]);
});

test.each([
  [
    "name: Release Notes\ndescription: >\n  Two\n  lines.\nlicense: MIT\nmetadata:\n  version: 1.0",
    "release-notes",
    "Two lines.",
  ],
  ["description: Use when: asked.\nallowed-tools: Bash(git:*) Read", "folder", "Use when: asked."],
  ["name: a\nargument-hint: [file] [line]\ndescription: 'Quoted: fine.'", "a", "Quoted: fine."],
])("what other products accept is accepted: %j", (head, name, description) => {
  const directory = scratch({ "folder/SKILL.md": skill(head) });
  expect(readSkills({ directory }, "folder")).toMatchObject([{ name, description, instructions: "Do it." }]);
});

test.each([
  [{}, /is not a folder/],
  [{ "a/README.md": "" }, /has no SKILL.md/],
  [{ "a/SKILL.md": "# Notes" }, /must begin with its name and description/],
  [{ "a/SKILL.md": "---\nname: a\ndescription: Never closed." }, /between two lines of "---"/],
  [{ "a/SKILL.md": skill("name: a") }, /needs a description/],
  [{ "a/SKILL.md": skill("name: '!'\ndescription: b") }, /needs a name/],
  [{ "a/SKILL.md": skill('description: "Never closed') }, /YAML that cannot be read/],
  [{ "a/SKILL.md": Buffer.from(skill("description: b"), "utf16le") }, /is not UTF-8/],
  [{ "a/SKILL.md": skill("description: b", "x".repeat(600_000)) }, /is over 512 KiB/],
  [
    { "a/b/SKILL.md": skill("description: b"), "a/c/SKILL.md": skill("name: b\ndescription: c") },
    /both have the name "b"/,
  ],
])("a malformed skill is refused with its line and the cause (%#)", async (files, cause) => {
  const config = "models: { main: { provider: scripted } }\nagents:\n  scribe:\n    model: main\n    skills: [./a]\n";
  const { message } = await checkConfig(
    join(scratch({ ...files, "wardroom.yaml": config }), "wardroom.yaml"),
    {},
  ).catch((it) => it);
  expect(message).toMatch(/wardroom.yaml:5: agents.scribe.skills/);
  expect(message).toMatch(cause);
});
