import Database from "better-sqlite3";
import { configFormat, migrations } from "../../../src/app.ts";
import { WardroomError } from "../../../src/kernel/errors.ts";
import { NO_PROVENANCE } from "../../../src/kernel/gate/provenance.ts";
import { claimHandles } from "../../../src/kernel/identity/handles.ts";
import { addPerson } from "../../../src/kernel/identity/principals.ts";
import { createRoom } from "../../../src/kernel/rooms/rooms.ts";
import { migrate } from "../../../src/kernel/store/migrations.ts";
import { Invariants } from "./invariants.ts";
import { Replica } from "./replica.ts";

export const people = ["ada", "ben", "cy"];
export const rooms = ["plans", "ops", "strict"];

/** Nothing connects to this address: the simulation's runners stand in for the network. */
const UNUSED = "http://127.0.0.1:1/v1";
const agent = {
  model: "main",
  allow: ["outside_read", "outside_write"],
  ask: [{ name: "outside_guarded", expiresInMinutes: 15 }],
};
const settings = {
  models: { main: { provider: "openai", baseUrl: UNUSED, model: "none", contextTokens: 1_000_000 } },
  agents: { scribe: agent, clerk: agent, remote: { a2a: UNUSED } },
  limits: {
    ...{ concurrency: 4, roomQueue: 6, queue: 12, stepsPerJob: 9, controlsPerJob: 2, progressPerJob: 2, hops: 2 },
    ...{ jobsPerMinutePerSender: 1000, jobsPerMinutePerRoom: 1000, agentMentionsPerHour: 1000, answerMinutes: 10 },
  },
};

/** Two replicas on one database, with the time and the outside world in the simulation's hands. */
export class World {
  now = Date.UTC(2030, 0);
  db = new Database(":memory:");
  replicas = [];
  /** Requests to the outside that have no answer yet. */
  pending = new Set();
  failure;
  #statements = new Map();
  #runs = new Set();

  constructor(random, more = {}) {
    this.random = random;
    const parsed = configFormat.schema.parse({ ...settings, ...more, limits: { ...settings.limits, ...more.limits } });
    const config = { ...parsed, secrets: [], channels: [] };
    this.config = { current: config, written: config, onChange() {} };
  }

  async open() {
    await new Replica(this).core.store.write(async (tx) => {
      await migrate(tx, migrations);
      await this.populate(tx);
    });
    this.invariants = new Invariants(this);
    this.restart();
  }

  async populate(tx) {
    await claimHandles(tx, this.config.current);
    for (const person of people) await addPerson(tx, person, {});
    for (const name of rooms) {
      const room = { name, owner: "ada", agent: null, serial: Number(name === "strict"), ceiling: "internal" };
      const members = [...people, ...Object.keys(settings.agents)];
      await createRoom(tx, { ...room, provenance: JSON.stringify(NO_PROVENANCE) }, members);
    }
  }

  /** Starts replicas in place of those that are gone. */
  restart() {
    while (this.replicas.length < 2) {
      const replica = new Replica(this);
      this.replicas.push(replica);
      replica.start().catch(() => this.crash(replica));
    }
  }

  crash(replica) {
    replica.frozen = true;
    this.replicas = this.replicas.filter((it) => it !== replica);
    for (const request of this.pending) if (request.replica === replica) this.pending.delete(request);
    for (const run of this.#runs) if (run.replica === replica) this.#runs.delete(run);
  }

  /** One signal in ten is lost. */
  committed(replica) {
    this.invariants?.afterCommit(replica);
  }

  signalled(replica, topics) {
    for (const other of this.replicas) {
      if (other !== replica && this.random() > 0.1)
        setImmediate(() => other.whenAwake(() => other.core.store.wake(topics)));
    }
  }

  /** A request to the outside. A write takes effect as it leaves, whatever becomes of its answer. */
  send(replica, { signal, write }) {
    if (signal?.aborted) return Promise.reject(signal.reason);
    if (write) this.invariants.sending(write);
    return new Promise((resolve, reject) => {
      const settle = (action) => () => this.pending.delete(request) && replica.whenAwake(action);
      const request = {
        replica,
        answer: settle(() => resolve({})),
        cut: settle(() => reject(new WardroomError("UNAVAILABLE", "No answer came.", { inDoubt: Boolean(write) }))),
      };
      this.pending.add(request);
      signal?.addEventListener("abort", request.cut);
    });
  }

  async running(replica, work, runner) {
    const run = { replica, work };
    this.#runs.add(run);
    const busy = [...this.#runs].filter((it) => it.replica === replica && !it.work.signal.aborted).length;
    this.invariants.check(busy <= settings.limits.concurrency, `J2: one server runs ${busy} jobs at once.`);
    return runner.run(work).finally(() => this.#runs.delete(run));
  }

  rows(sql, ...values) {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.db.prepare(sql));
    return this.#statements.get(sql).all(values);
  }

  fail(message) {
    this.failure ??= message;
  }
}
