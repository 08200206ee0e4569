import { z } from "zod";
import type { Briefer } from "../../executors/model/briefings.ts";
import { defineFeature } from "../../feature.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { inBackground } from "../../kernel/store/sweep.ts";
import { workspaceConfig } from "./config.ts";
import { workspaceLimits } from "./limits.ts";
import { deleteFilesThatRead, deleteForgottenFiles } from "./rows.ts";
import { filesLeftForReply, runCommand } from "./run.ts";
import { Shells } from "./shells.ts";
import { workspaceTables } from "./tables.ts";

const RUN = "workspace_run";

const INSTRUCTIONS = `Use ${RUN} to count, add up, convert or search, and do not do those in your head. \
It has bash, awk, sed, grep, jq, yq, sqlite3, python3 and node. Python and node have only their standard \
modules, without sqlite3 or subprocess. There is no network, and nothing can be installed.
- Each command starts anew in /workspace, which holds the conversation's attachments. Files there and in /tmp last for the conversation.
- For a.xlsx there are also a.csv (its first sheet) and a.sheets/ (every sheet). For a PDF, Word or PowerPoint file b.pdf there is b.pdf.txt.
- Work on CSV with python3's csv module, and look at the header and a few rows first.
- /results holds this request's long tool results, whole and numbered in order.
- What you leave in out/ is attached to your answer, so do not link to it.
- To show a chart, run: chart bar|line|pie --title TITLE data.csv > out/chart.svg. The CSV has a header, labels in its first column, and numbers in the others.`;

const briefOnWorkspace: Briefer = (core, { run, view }) =>
  view.entries.some(({ capability }) => capability.name === RUN)
    ? {
        instructions: INSTRUCTIONS,
        filesForReply: async (called) => (called.has(RUN) ? filesLeftForReply(core, run) : []),
      }
    : undefined;

function runCapability(core: Core, shells: Shells) {
  return defineCapability({
    name: RUN,
    summary:
      "Run a bash command, with Python and JavaScript, over this conversation's attachments and long tool results. " +
      "Files left in out/ are attached to the reply.",
    effect: "write",
    atomic: true,
    access: "rules",
    only: ({ principal, job }) => !!job && !!agentNamed(core.config.current, principal.id)?.model,
    // Its files stay in the conversation, and keep the voices of the job that wrote them.
    contained: () => true,
    input: z.object({ command: z.string().min(1).max(workspaceLimits.commandCharacters) }),
    result: z.object({ stdout: z.string(), stderr: z.string(), exitCode: z.int() }),
    run: ({ command }, call) => runCommand(core, shells, command, call),
  });
}

/** A shell over a conversation's files, which runs in a child process with no network and none of the host's files. */
export const workspaceFeature = defineFeature({
  sharedPrefixes: ["workspace"],
  config: workspaceConfig,
  migrations: { 2: [workspaceTables] },
  brief: briefOnWorkspace,
  onMessagesRemoved: deleteFilesThatRead,
  create({ core }) {
    const { store, log } = core;
    const shells = new Shells(core);
    let sweeping = Promise.resolve();
    let isQueued = false;
    function sweepSoon(): void {
      if (isQueued) return;
      isQueued = true;
      sweeping = sweeping.then(() => {
        isQueued = false;
        const sweep = deleteForgottenFiles(store);
        inBackground(sweep, log);
        return sweep.catch(() => {});
      });
    }
    // Forgetting a conversation and removing an agent from a room are both removals.
    const stopWatching = store.watch("removals", sweepSoon);
    return {
      capabilities: [runCapability(core, shells)],
      sweep: () => deleteForgottenFiles(store),
      close() {
        stopWatching();
        shells.close();
        return sweeping;
      },
    };
  },
});
