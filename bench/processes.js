import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export { freePort } from "../test/fixtures/ports.js";

const cleanUps = [];

export function atEnd(action) {
  cleanUps.push(action);
}

/** Runs `work`, and then stops and removes all that it started. */
export async function cleanUpAfter(work) {
  const earlier = cleanUps.length;
  try {
    return await work();
  } finally {
    while (cleanUps.length > earlier) await cleanUps.pop()();
  }
}

// PostgreSQL leaves the process group, so it would outlive an interrupted run.
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, async () => {
    process.on("uncaughtException", () => {});
    await Promise.allSettled(
      cleanUps
        .splice(0)
        .reverse()
        .map(async (action) => action()),
    );
    process.exit(1);
  });
}

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "wardroom-bench-"));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a program and waits for its port. CPU time and memory come from /proc, so this needs Linux. */
export async function launch(port, [program, ...args], options = {}) {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"], ...options });
  let complaint = "";
  child.stderr.on("data", (text) => (complaint = (complaint + text).slice(-2000)));
  const exited = once(child, "exit").catch((error) => (complaint = error.message));
  const stop = (signal = "SIGTERM") => child.kill(signal) && exited;
  atEnd(stop);
  while (!(await accepts(port))) {
    if (child.exitCode !== null) throw new Error(`${program} did not start: ${complaint}`);
    await sleep(5);
  }
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
  const megabytes = (field) => new RegExp(`${field}:\\s+(\\d+)`).exec(proc("status"))[1] / 1024;
  return {
    url: `http://127.0.0.1:${port}`,
    stop,
    cpuMs() {
      const [user, system] = proc("stat").split(") ")[1].split(" ").slice(11, 13);
      return (Number(user) + Number(system)) * 10;
    },
    cpuMsWithChildren: () => cpuMsOfTree(child.pid),
    memoryMb: () => megabytes("VmRSS"),
    peakMb: () => megabytes("VmHWM"),
  };
}

/** The CPU time of a process and of its descendants, of which those that have ended count only if they were waited for. */
function cpuMsOfTree(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return [...ticks.map((it) => it * 10), ...children.map(cpuMsOfTree)].reduce((total, ms) => total + ms);
}

function accepts(port) {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(socket.destroy())).on("error", () => resolve(false));
  });
}
