import { type RunEnvironment, startupVariables } from "./environment.js";
import type { WorkerProcess } from "./worker-process.js";

/** Loading the next spare takes a second of processor time, which a short run would feel. */
const REFILL_DELAY_MS = 15_000;

function keyOf(environment: RunEnvironment): string {
  return JSON.stringify([environment.node, environment.startIn, startupVariables(environment)]);
}

/** Keeps one worker process loaded, so that a run does not wait for Node and Temporal's SDK to load. */
export class Spare<Worker extends WorkerProcess> {
  private readonly spawn: (environment: RunEnvironment, isSpare: boolean) => Worker;
  private loaded: { key: string; worker: Worker } | undefined;
  private refill: NodeJS.Timeout | undefined;

  constructor(spawn: (environment: RunEnvironment, isSpare: boolean) => Worker) {
    this.spawn = spawn;
  }

  /** Loads a spare that fits this environment, in place of one that does not. */
  prepare(environment: RunEnvironment): void {
    clearTimeout(this.refill);
    if (this.fitting(environment)) return;
    // A worker without an assignment exits when its socket closes.
    this.loaded?.worker.socket.destroy();
    this.loaded = { key: keyOf(environment), worker: this.spawn(environment, true) };
  }

  /** Returns the spare if it fits the environment, and otherwise a new process. The next loads when that exits, or after a delay. */
  take(environment: RunEnvironment): Worker {
    const spare = this.fitting(environment);
    if (spare) this.loaded = undefined;
    clearTimeout(this.refill);
    this.refill = setTimeout(() => this.prepare(environment), REFILL_DELAY_MS);
    const worker = spare ?? this.spawn(environment, false);
    worker.socket.once("close", () => this.loaded ?? this.prepare(environment));
    return worker;
  }

  private fitting(environment: RunEnvironment): Worker | undefined {
    const { key, worker } = this.loaded ?? {};
    return key === keyOf(environment) && !worker?.socket.destroyed ? worker : undefined;
  }
}
