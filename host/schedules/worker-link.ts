import { packagePath } from "../../project/paths.js";
import { endProcess, identify, isAlive, type ProcessIdentity } from "../../project/system/processes.js";
import { withTimeout } from "../../project/system/wait.js";
import { messageOf } from "../../protocol/errors.js";
import type { RunEnvironment } from "../environment.js";
import { hostPath } from "../record.js";
import type { Remote } from "../rpc.js";
import { spawnWorker } from "../worker-process.js";
import type { ScheduleWorkerApi, Supplies, SyncResult } from "./api.js";

/** A worker that does not answer for this long is frozen, and is replaced. */
const ANSWER_TIMEOUT_MS = 30_000;
const MAX_BACKOFF_MS = 30_000;

const STARTING = "Its engine is starting.";

/** The host's end of the schedule worker for one engine. It replaces the process whenever that is necessary. */
export class ScheduleWorkerLink {
  private worker: { identity: ProcessIdentity; api: Remote<ScheduleWorkerApi> } | undefined;
  /** The result of the last sync, or why it failed. */
  private state: { ids: string[]; problems: Record<string, string> } | string = STARTING;
  private failures = 0;
  private retryAt = 0;
  private readonly onSpawn: () => Promise<void>;

  /** `onSpawn` is awaited before a new process is given any work. */
  constructor(onSpawn: () => Promise<void>) {
    this.onSpawn = onSpawn;
  }

  get identity(): ProcessIdentity | undefined {
    return this.worker?.identity;
  }

  /** Why the worker does not fire this schedule, if it does not. */
  problemOf(id: string): string | undefined {
    const { state } = this;
    return typeof state === "string" ? state : state.ids.includes(id) ? state.problems[id] : STARTING;
  }

  /** Lets the next sync try at once, whatever failed before. */
  resetBackoff(): void {
    this.retryAt = 0;
  }

  /** `environment` is that of any of the schedules, since they agree on how the engine is reached. */
  async sync(ids: string[], supplies: Supplies, environment: RunEnvironment): Promise<void> {
    if (performance.now() < this.retryAt) return;
    try {
      if (!this.worker || !isAlive(this.worker.identity)) await this.spawn(environment);
      const result = await this.ask(ids, supplies);
      if (result.kind === "engine-changed") {
        await this.end();
        return await this.sync(ids, supplies, environment);
      }
      this.state = { ids, problems: result.problems };
      this.failures = 0;
    } catch (error) {
      const hasExited = this.worker?.api.$closed === true;
      this.state = hasExited
        ? `The process that fires it has exited. ${hostPath("host.log")} may say why.`
        : messageOf(error);
      this.retryAt = performance.now() + Math.min(1000 * 2 ** this.failures++, MAX_BACKOFF_MS);
    }
  }

  /** Lets the worker take its removed schedules out of the engine, and ends it. */
  async retire(): Promise<void> {
    await this.ask([], {}).catch(() => undefined);
    await this.end();
  }

  private async spawn(environment: RunEnvironment): Promise<void> {
    const program = packagePath("dist", "host", "schedules", "worker", "main.js");
    const options = { program, log: hostPath("host.log"), served: {} };
    // The project's folder may be gone, which must fail only that schedule's firings.
    const { child, api } = spawnWorker<ScheduleWorkerApi>({ ...environment, startIn: "/" }, options);
    const identity = identify(child.pid ?? 0);
    this.worker = identity && { identity, api };
    this.state = STARTING;
    await this.onSpawn();
  }

  /** A sync may take minutes, if it has to install the engine. So the worker is only required to answer meanwhile. */
  private async ask(ids: string[], supplies: Supplies): Promise<SyncResult> {
    const api = this.worker?.api;
    if (!api) throw new Error(`The process that fires it does not start. ${hostPath("host.log")} may say why.`);
    let syncing: Promise<SyncResult> | undefined;
    for (;;) {
      const answer = api.keep(supplies).then(() => true);
      if (!(await withTimeout(answer, ANSWER_TIMEOUT_MS))) await this.end();
      syncing ??= api.sync(ids);
      const result = await withTimeout(syncing, ANSWER_TIMEOUT_MS);
      if (result) return result;
    }
  }

  private async end(): Promise<void> {
    if (this.worker) await endProcess(this.worker.identity);
  }
}
