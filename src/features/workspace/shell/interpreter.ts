import { type MessagePort, parentPort } from "node:worker_threads";
import { Bash } from "just-bash";
import { messageOf } from "../../../kernel/errors.ts";
import { workspaceLimits } from "../limits.ts";
import {
  type Command,
  type FromShell,
  HOME,
  NO_CHANGES,
  type Output,
  type ServerFiles,
  shorten,
  type ToShell,
  withoutChanges,
} from "../protocol.ts";
import { chartCommand } from "./chart.ts";
import { WorkspaceFs } from "./file-system.ts";
import { JAVASCRIPT_START } from "./javascript.ts";
import { languageCommands, runScriptsByExtension } from "./languages.ts";

const { shellSteps, changedBytes, keptFiles, outputCharacters } = workspaceLimits;

/** The library's own limits would stop ordinary work on a large table. The server's limit on time takes their place. */
const UNLIMITED = Number.POSITIVE_INFINITY;
const executionLimits = {
  maxCommandCount: shellSteps,
  maxLoopIterations: shellSteps,
  maxAwkIterations: UNLIMITED,
  maxSedIterations: UNLIMITED,
  maxJqIterations: UNLIMITED,
  maxWorkUnits: UNLIMITED,
  maxQueryElements: UNLIMITED,
  maxPythonTimeoutMs: UNLIMITED,
  maxJsTimeoutMs: UNLIMITED,
  maxSqliteTimeoutMs: UNLIMITED,
};

/** The library tells its programmer how to raise a limit, which a model cannot do. */
const LIBRARY_ADVICE = /, increase executionLimits\.\w+/g;

const port = parentPort as MessagePort;
const send = (message: FromShell): void => port.postMessage(message);
const waiting = new Map<number, (answer: { value?: unknown; problem?: string }) => void>();
let questions = 0;

function ask<T>(method: keyof ServerFiles, path: string): Promise<T> {
  return new Promise((resolve, reject) => {
    waiting.set(++questions, ({ value, problem }) =>
      problem ? reject(new Error(`EIO: ${problem}`)) : resolve(value as T),
    );
    send({ question: questions, method, path });
  });
}

const server: ServerFiles = {
  find: (path) => ask("find", path),
  list: (path) => ask("list", path),
  read: (path) => ask("read", path),
};

/** Each command gets a new shell and a new file system, so nothing passes to the next except through the server. */
async function run({ command, timeZone }: Command): Promise<void> {
  const fs = new WorkspaceFs(server);
  const bash = new Bash({
    ...{ fs, cwd: HOME, executionLimits, python: true, javascript: { bootstrap: JAVASCRIPT_START } },
    env: { HOME, TMPDIR: "/tmp", TZ: timeZone },
    customCommands: [...languageCommands, chartCommand],
  });
  bash.registerTransformPlugin(runScriptsByExtension);
  const { stdout, stderr, exitCode } = await bash
    .exec(command, { rawScript: true })
    .catch((error): Output => ({ stdout: "", stderr: `bash: ${messageOf(error)}\n`, exitCode: 1 }));
  // The server cuts it shorter still, once it has redacted it.
  const cut = (text: string): string => shorten(text, 4 * outputCharacters);
  const output = { stdout: cut(stdout), stderr: cut(stderr).replace(LIBRARY_ADVICE, ""), exitCode };

  const changes = await fs.changes();
  const bytes = changes.written.reduce((sum, { data }) => sum + (data?.length ?? 0), 0);
  if (bytes <= changedBytes && changes.written.length <= keptFiles) return send({ output, changes });
  const cause = `One command may leave ${changedBytes / 2 ** 20} MiB in ${keptFiles} new or changed files, and this one left more.`;
  send({ output: withoutChanges(output, cause), changes: NO_CHANGES });
}

port.on("message", (message: ToShell) => {
  if ("run" in message) return void run(message.run);
  waiting.get(message.answerTo)?.(message);
  waiting.delete(message.answerTo);
});
