import { once } from "node:events";
import type { Duplex } from "node:stream";
import { RunFolder } from "../project/records/run-folder.js";
import { identify, isAlive, type ProcessIdentity } from "../project/system/processes.js";
import { waitUntil, withTimeout } from "../project/system/wait.js";
import type { ControlMessage, ControlResult } from "../protocol/runs/control.js";
import type { Assignment, WorkerApi } from "./api.js";
import { CrashCounter } from "./crash-counter.js";
import type { RunEnvironment } from "./environment.js";
import { hostPath } from "./record.js";
import type { Remote } from "./rpc.js";
import { Spare } from "./spare.js";
import { spawnWorker, type WorkerProcess } from "./worker-process.js";

/** A worker that takes longer than this to accept a run is frozen. */
const ASSIGN_TIMEOUT_MS = 30_000;

const LOST_ENVIRONMENT =
  "Its worker is gone, and so is the environment that it was started with. Resume it from a shell with the right variables.";

/** The host's end of the connection to one worker. */
export interface WorkerLink {
  api: Remote<WorkerApi>;
  socket: Duplex;
  /** The worker has said that it exits on purpose. */
  isLeaving?: boolean;
}

/** Starts each run's worker, and starts another with the same environment when one dies. */
export class Workers {
  /** Called when a worker has exited, after any attempt to start another. */
  onExit: (assignment: Assignment) => void = () => undefined;
  private readonly spare = new Spare((environment, isSpare) => this.spawn(environment, isSpare));
  /** The folder that each connected worker serves. */
  private readonly serving = new Map<WorkerLink, string>();
  private readonly starting = new Map<string, Promise<void>>();
  private readonly crashes = new Map<string, CrashCounter>();

  get count(): number {
    return this.serving.size;
  }

  /** Whether the run has a worker, or is about to get one. */
  serves(folder: string): boolean {
    return this.linksTo(folder).length > 0;
  }

  prepare(environment: RunEnvironment): void {
    this.spare.prepare(environment);
  }

  start(folder: string, environment: RunEnvironment): Promise<void> {
    this.crashes.delete(folder);
    return this.launch({ folder, environment, kind: "local" });
  }

  async revive(folder: string, ownEnvironment: RunEnvironment | null): Promise<string | undefined> {
    if (this.serves(folder)) return undefined;
    if (this.crashes.get(folder)?.isExhausted) {
      const logs = `${new RunFolder(folder).file("workerLog")} or ${hostPath("host.log")}`;
      return `Its worker keeps dying. ${logs} may say why.`;
    }
    if (!ownEnvironment) return LOST_ENVIRONMENT;
    await this.restart({ folder, environment: ownEnvironment, kind: "local" });
    return undefined;
  }

  async deliver(folder: string, message: ControlMessage): Promise<ControlResult | undefined> {
    const link = this.linksTo(folder).findLast(({ isLeaving }) => !isLeaving);
    return link?.api.deliver(message).catch(() => undefined);
  }

  /** Watches a worker until it has exited, and revives its run unless it left on purpose. */
  async supervise(link: WorkerLink, worker: ProcessIdentity | undefined, assignment: Assignment): Promise<void> {
    this.serving.set(link, assignment.folder);
    try {
      if (!link.socket.closed) await once(link.socket, "close").catch(() => undefined);
      // The socket closes a moment before the run's lock is free.
      await waitUntil(() => !worker || !isAlive(worker), 5000);
      if (!link.isLeaving) await this.restart(assignment);
    } catch (error) {
      console.error(error);
    } finally {
      this.serving.delete(link);
      this.onExit(assignment);
    }
  }

  private linksTo(folder: string): WorkerLink[] {
    return [...this.serving].flatMap(([link, served]) => (served === folder ? [link] : []));
  }

  private async restart(assignment: Assignment): Promise<void> {
    const folder = new RunFolder(assignment.folder);
    // A command that holds a lock, such as `stop` or `resume`, decides what becomes of the run.
    if (!folder.exists() || folder.stopLock.holder() || folder.lock.holder()) return;
    const { ended, paused } = folder.manifest();
    if (ended || paused) return;
    const crashes = this.crashes.get(folder.path) ?? new CrashCounter(folder);
    this.crashes.set(folder.path, crashes);
    crashes.add();
    if (!crashes.isExhausted) await this.launch(assignment);
  }

  private launch(assignment: Assignment): Promise<void> {
    const { folder } = assignment;
    const launching = this.starting.get(folder) ?? this.assign(assignment).finally(() => this.starting.delete(folder));
    this.starting.set(folder, launching);
    return launching;
  }

  private async assign(assignment: Assignment): Promise<void> {
    if (new RunFolder(assignment.folder).lock.holder()) return;
    const worker = this.spare.take(assignment.environment);
    void this.supervise(worker, identify(worker.child.pid ?? 0), assignment);
    // If the worker dies meanwhile, `supervise` starts the next.
    const isAnswered = worker.api
      .assign(assignment)
      .catch(() => undefined)
      .then(() => true);
    if (!(await withTimeout(isAnswered, ASSIGN_TIMEOUT_MS))) worker.child.kill("SIGKILL");
  }

  private spawn(environment: RunEnvironment, isSpare: boolean): WorkerProcess & WorkerLink {
    const leaving = (): void => {
      worker.isLeaving = true;
    };
    const options = { log: hostPath("host.log"), served: { leaving }, isSpare };
    const worker: WorkerProcess & WorkerLink = spawnWorker(environment, options);
    return worker;
  }
}
