import { Worker as Thread } from "node:worker_threads";
import { connectThread, type Remote } from "../host/rpc.js";
import { packagePath } from "../project/paths.js";
import type { MainThreadApi, TemporalThreadApi } from "./temporal/api.js";

const TICK_MS = 250;
const LONGEST_SILENCE_MS = 6000;

/** The thread in which Temporal's SDK runs, as the main thread sees it. It starts to load when this is created. */
export class TemporalThread {
  readonly api: Remote<TemporalThreadApi>;
  /** The calls that the main thread answers. They are filled in once there is a run. */
  readonly handlers: Partial<MainThreadApi> = {};
  private readonly signsOfLife = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));

  constructor() {
    const thread = new Thread(packagePath("dist", "worker", "temporal", "main.cjs"), { workerData: this.signsOfLife });
    this.api = connectThread<TemporalThreadApi>(thread, this.handlers);
  }

  /**
   * Resolves if the thread gives no sign of life for too long: the script is in a loop of slow built-ins, which the interpreter
   * cannot interrupt. It counts ticks, so time in which the whole process was frozen is not held against the script.
   */
  watchForRunaway(): Promise<void> {
    let lastCount = 0;
    let silentTicks = 0;
    return new Promise((resolve) => {
      setInterval(() => {
        const count = Atomics.load(this.signsOfLife, 0);
        silentTicks = count === lastCount ? silentTicks + 1 : 0;
        lastCount = count;
        if (silentTicks * TICK_MS === LONGEST_SILENCE_MS) resolve();
      }, TICK_MS).unref();
    });
  }
}
