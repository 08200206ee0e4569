import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isPlainSvg } from "../../web/src/messages/plain-svg.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { PATIENCE, startStage } from "./stage.ts";
import { expenses } from "./workbook.js";

const slow = { timeout: 2 * PATIENCE };
const roomy = { workspace: { seconds: 600 } };
const sample = (name) => readFileSync(new URL(`../documents/samples/${name}`, import.meta.url));
const heredoc = (name, text) => `cat > ${name} <<'END'\n${text}\nEND\n`;

test("a large spreadsheet gives a total by team and a chart, without passing through the model", slow, async () => {
  const { run, download } = await startStage(roomy);
  const command = `head -2 q1.csv; xan groupby team 'sum(amount)' q1.csv | tee out/totals.csv | chart bar -t 'R&D <é>' > out/teams.svg`;
  const { stdout, reply, messages } = await run(command, { files: { "q1.xlsx": expenses(10_000) } });
  expect(stdout).toBe('id,team,amount,date,note\n0,Core,0.5,2026-01-01,"Taxi, ""late"""\n');
  expect(JSON.stringify(messages).length).toBeLessThan(5000);
  expect(reply.attachments).toMatchObject([
    { name: "teams.svg", mediaType: "image/svg+xml" },
    { name: "totals.csv", mediaType: "text/csv" },
  ]);
  const [chart, totals] = await Promise.all(reply.attachments.map(download));
  expect(totals).toBe("team,sum(amount)\nCore,96000\nSales,98000\nOps,100000\nDesign,102000\nData,104000\n");
  expect(chart).toMatch(/R&#38;D &#60;é&#62;.*>Core<.*>96,000</s);

  const others = await run(
    `for kind in line pie; do chart $kind out/totals.csv > out/$kind.svg; done; echo a,b$'\\n'x,12% | chart bar > out/failed.svg`,
  );
  expect(others.stderr).toContain('"12%", in the row for "x", is not a bare number.');
  expect(others.stderr).toContain("an empty file in out/, which will not be attached");
  expect(others.reply.attachments.map(({ name }) => name)).toEqual(["line.svg", "pie.svg"]);
  for (const svg of [chart, ...(await Promise.all(others.reply.attachments.map(download)))]) {
    expect(svg).not.toMatch(/NaN|undefined/);
    expect(isPlainSvg(svg)).toBe(true);
  }
});

test.each([
  '<use href="#a"/>',
  '<rect filter="url(#a)"/>',
  '<line stroke-dasharray="0.001"/>',
  '<rect style="filter:blur(99px)"/>',
  '<!DOCTYPE svg [<!ENTITY a "b">]>',
  '<x:filter xmlns:x="http://www.w3.org/2000/svg"/>',
  "<g/>".repeat(3000),
])("an SVG that could be slow to draw is not plain (%#)", (content) => {
  expect(isPlainSvg(`<svg>${content}</svg>`)).toBe(false);
});

test("a plain SVG may declare UTF-8, and no other encoding", () => {
  const declaring = (encoding) => isPlainSvg(`<?xml version="1.0" encoding="${encoding}"?>\n<svg><g/></svg>`);
  expect(["UTF-8", "ISO-2022-JP"].map(declaring)).toEqual([true, false]);
});

test("attachments are there under their names, with sheets as CSV and documents as text", slow, async () => {
  const { run } = await startStage(roomy);
  const files = { "a.xlsx": sample("budget.xlsx"), "b.ods": sample("budget.ods"), "c.docx": sample("form.docx") };
  const { results } = await run(
    [
      "cat a.csv a.sheets/Kinds.csv",
      "cat b.csv b.sheets/Kinds.csv",
      "grep Lyon c.docx.txt",
      "cat bad.csv",
      "cat out-2 'é è.txt'",
    ],
    { files: { ...files, "bad.xlsx": "PK, and no more", out: "named out\n", "é è.txt": "first\n" } },
  );
  const sheets = /^City,Hotel,Meals\nLyon,140,45\nNantes,,38\n.*\n2026-03-04,09:30(:00)?,0.15,4.5,01067,0.3,a \| b\n$/;
  expect(results[0].stdout).toMatch(sheets);
  expect(results[1].stdout).toMatch(sheets);
  expect(results[2].stdout).toBe("| Lyon | 140 | 45 |\n");
  expect(results[3].stderr).toContain("/workspace/bad.csv cannot be read. It is corrupt");
  expect(results[4].stdout).toBe("named out\nfirst\n");

  const again = await run(["cat 'é è.txt' 'é è-2.txt'; echo edited > 'é è.txt'", "cat 'é è.txt'"], {
    files: { "é è.txt": "second\n" },
  });
  expect(again.results.map(({ stdout }) => stdout)).toEqual(["second\nfirst\n", "edited\n"]);
});

test("a long tool result is there whole, and long output is cut and redacted", { tags: ["G6"], ...slow }, async () => {
  const { run } = await startStage(roomy);
  const key = "echo ghp_$(printf 'a%.0s' $(seq 36))";
  const { results, reply } = await run([
    ["crm_list", { rows: 3 }],
    ["crm_list", { rows: 20_000 }],
    ["crm_list", { rows: 500 }],
    "ls /results; for file in /results/*; do tail -1 $file; echo; done",
    `${key} | tee out/key.txt; seq 20000`,
  ]);
  expect(results[1]).toContain("This result was cut");
  expect(results[3].stdout).toMatch(/^1-crm_list.txt\n2-crm_list.txt\n20000,customer\n+500,customer\n+$/);
  expect(results[4].stdout).toMatch(/^\[redacted.*is left out.*\n20000\n$/is);
  expect(results[4].stdout.length).toBeLessThan(31_000);
  expect(reply.attachments).toBeUndefined();
});

test("Python and JavaScript programs run as they would elsewhere", slow, async () => {
  const { run } = await startStage(roomy);
  const python = `from __future__ import annotations
import os, sys, tempfile, helper
print(helper.TEXT, __file__, sys.argv[1:], sys.stdin.read().strip())
with tempfile.TemporaryDirectory() as folder: os.rename(open(folder + "/a", "w").name, "/workspace/moved")
print(sum(1 for _ in open("large")))
sys.exit("Stopped.")`;
  const commonJs = `#!/usr/bin/env node
const input = require("node:fs").readFileSync(0, "utf8").trim();
process.stdout.write("[");
if (require.main === module) process.stdout.write([process.argv[2], input, require("./helper").name, __dirname] + "]");
process.exitCode = 3;`;
  const { results } = await run([
    `mkdir lib; ${heredoc("lib/main.py", python)}${heredoc("lib/helper.py", 'TEXT = """a\nb"""')}${heredoc("lib/main.js", commonJs)}` +
      `echo 'exports.name = "helper"' > lib/helper.js; echo 'export const two = 2' > lib/two.mjs
      echo 'import { two } from "./two.mjs"; console.log(two, process.argv.slice(2)[0])' > lib/main.mjs`,
    `python3 -c 'print("x" * 999)' > large; for n in $(seq 14); do cat large large > next; mv next large; done
     echo é | lib/main.py 😀 --help; echo $?; rm large; ls moved; PYTHONPATH=lib python3 -c 'import helper'`,
    "echo é | node lib/main.js --help; echo $?; lib/main.mjs b; sqlite3 :memory: 'select 6 * 7'; pip install pandas",
  ]);
  expect(results[1]).toMatchObject({
    stdout: "a\nb /workspace/lib/main.py ['😀', '--help'] é\n16384\n1\nmoved\n",
    stderr: "Stopped.\n",
  });
  expect(results[2].stdout).toBe("[--help,é,helper,/workspace/lib]\n3\n2 b\n42\n");
  expect(results[2].stderr).toMatch(/^pip: The workspace has no network/);
});

test("a command that forks, fills memory or writes too much gets the cause, and loses no earlier file", {
  tags: ["W1"],
  ...slow,
}, async () => {
  const { run } = await startStage({ workspace: { seconds: 600, megabytes: 400 } });
  const megabytes = (doublings) => `x=x; for n in $(seq ${20 + doublings}); do x=$x$x; done`;
  const { results } = await run([
    "echo kept > note",
    "f() { f | f & }; f",
    "rm note; python3 -c 'import itertools; list(b\"x\" * n for n in itertools.count(10**7))'",
    `${megabytes(3)}; echo $x > a; rm note; for n in 1 2 3 4; do cp a a$n; done`,
    "rm note; touch $'a\\nb'",
    "cat note; ls",
  ]);
  expect(results[1].stderr).toMatch(/maximum recursion depth \(100\) exceeded\n$/);
  expect(results[2]).toMatchObject({ exitCode: 137, stderr: expect.stringContaining("more than 400 MB of memory") });
  expect(results[3].stderr).toMatch(/may leave 32 MiB.*None of its changes/);
  expect(results[4].stderr).toMatch(/control characters.*None of its changes/);
  expect(results[5].stdout).toBe("kept\nnote\nout\n");
});

test("a loop ends at the time limit or with its job, and other people's commands run meanwhile", {
  tags: ["W1"],
  ...slow,
}, async () => {
  const { server, ada, ben, start, run } = await startStage({ workspace: { seconds: 600, processes: 3 } });
  const loop = "touch begun; awk 'BEGIN { while (1) n++ }'";
  const jobs = [];
  for (const room of ["one", "two", "three"]) {
    await ada.call("rooms_create", { name: room, members: ["scribe"] });
    jobs.push(await start(loop, { room }));
  }
  const running = "select job from steps where name = 'workspace_run' and outcome = 'started'";
  await eventually(async () => expect(await server.sql(running)).toHaveLength(3), PATIENCE);
  expect((await run("echo free", { who: ben })).stdout).toBe("free\n");

  for (const { job } of jobs.slice(1)) await ada.call("jobs_cancel", { id: job });
  expect((await run("echo free")).stdout).toBe("free\n");
  await ada.call("jobs_cancel", { id: jobs[0].job });

  const hasty = await startStage({ workspace: { seconds: 1 } });
  const stopped = await hasty.run(loop);
  expect(stopped).toMatchObject({ exitCode: 124, stderr: expect.stringMatching(/stopped after 1 seconds/) });
  expect(await hasty.storedPaths()).toEqual([]);
});

test.each([
  ["in the machine's sandbox", {}],
  ["without a sandbox", { PATH: "" }],
])("%s, a command finds none of the server's files or variables", { tags: ["W1", "I5"], ...slow }, async (_, env) => {
  const { server, run } = await startStage(roomy, { env: { ...env, SERVER_ONLY: "marmalade" } });
  const file = `${server.folder}/wardroom.yaml`;
  const { stdout, stderr } = await run(
    `env; ls /; cat ${file}; python3 -c 'import os; print(os.environ); open("${file}")'; node -e 'require("fs").readFileSync("${file}")'`,
  );
  expect(stdout).toContain("HOME=/workspace");
  expect(stdout).not.toMatch(/marmalade|scribe|etc/);
  expect(stderr.match(/no such file/gi)).toHaveLength(3);
});

test("each turn of a job that uses its workspace is charged, and a spent budget ends it", {
  tags: ["M2"],
  ...slow,
}, async () => {
  const { server, settings, provider, ada, start, storedPaths } = await startStage(roomy);
  const { job, finished } = await start(["touch a", "touch b"]);
  await finished();
  expect((await ada.call("jobs_receipt", { id: job })).modelCalls).toHaveLength(3);
  expect(await server.sql("select id from usage")).toHaveLength(3);

  await server.configure({ ...settings, budgets: { people: { ada: { tokensPerDay: 3 * 110 } } } });
  const refused = await start("touch c");
  expect((await ada.jobIn(refused.job, "failed", "denied")).status).toMatch(/budget/i);
  expect([provider.requests.length, await storedPaths()]).toEqual([3, ["/workspace/a", "/workspace/b"]]);
});

test("only a rule gives an agent a workspace, and no person has one", { tags: ["G1"] }, async () => {
  const { ada, run } = await startStage({ agent: { allow: [] }, people: { allow: ["*"] } });
  const { results, messages } = await run("echo hello");
  expect(results).toEqual(['Error: There is no capability named "workspace_run".']);
  expect(messages[0].content).not.toContain("workspace");
  expect((await ada.attempt("workspace_run", { command: "true" })).status).toBe(404);
});
