import { agentHandles, agentNamed, type Config } from "../config/schema.ts";
import type { Executors } from "./executor.ts";

/** An agent leaves one worker free for this many that it holds, so that workers which come free pass to the others. */
const HELD_PER_SPARE = 7;

const pushedAgents = new WeakMap<Config, string[]>();

function without(handles: string[], others: string[]): string[] {
  return handles.filter((handle) => !others.includes(handle));
}

/**
 * Shares one server's workers among its agents. An agent's first job may take any free worker. Its further jobs leave
 * one for each agent that holds none, up to a quarter of all workers, so that agents which hang starve no other.
 */
export class WorkerShares {
  readonly #held = new Map<string, number>();
  /** The agents whose jobs need a worker. */
  readonly #agents: string[];
  /** The number of workers that no job holds. */
  free: number;

  /** `holders` names the agent of each job that holds a worker. */
  constructor(
    private readonly config: Config,
    private readonly executors: Pick<Executors, "pushing" | "pullingAgents">,
    holders: string[],
  ) {
    this.#agents = pushedAgents.get(config) ?? without(agentHandles(config), executors.pullingAgents());
    pushedAgents.set(config, this.#agents);
    this.free = config.limits.concurrency;
    for (const handle of holders) this.take(handle);
  }

  take(handle: string): void {
    this.#held.set(handle, (this.#held.get(handle) ?? 0) + 1);
    this.free--;
  }

  /** Never true for an agent that pulls its jobs or has left the configuration, since its jobs need no worker. */
  mustWait(handle: string): boolean {
    const [agent, executor] = [agentNamed(this.config, handle), this.executors.pushing(handle)];
    if (!agent || !executor) return false;
    const held = this.#held.get(handle) ?? 0;
    if (executor.maxRunning && held >= executor.maxRunning(agent)) return true;
    if (held === 0 || this.#agents.length === 1) return this.free <= 0;
    const spare = Math.max(this.#agents.length - this.#held.size, Math.floor(held / HELD_PER_SPARE));
    return this.free <= Math.min(spare, this.config.limits.concurrency / 4);
  }

  /** Returns the agents whose jobs must wait for a worker. */
  fullAgents(): string[] {
    // While a worker is free, only an agent that holds one can have to wait.
    return this.free > 0 ? [...this.#held.keys()].filter((handle) => this.mustWait(handle)) : this.#agents;
  }
}
