import { basename, join } from "node:path";
import { ApplicationFailure, Context } from "@temporalio/activity";
import { sendQueued } from "../control/notify.js";
import { AttemptSender } from "../engine/attempt-relay.js";
import { signingKeyPath } from "../engine/signing-key.js";
import type { WorkerKind } from "../host/api.js";
import { currentEnvironment } from "../host/environment.js";
import { spawnWorker, type WorkerProcess } from "../host/worker-process.js";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import { RECORD_FOLDERS, RunFolder } from "../project/records/run-folder.js";
import { hasExited } from "../project/system/processes.js";
import { waitUntil } from "../project/system/wait.js";
import type { Notify } from "../protocol/notices.js";
import { type AssignWorkerActivities, TASK_ACTIVITIES } from "../protocol/runs/activities.js";
import type { Fleet } from "../protocol/runs/run.js";
import { isSigned } from "../protocol/runs/signing.js";
import { resolveModel } from "../protocol/setup/model-names.js";

const HEARTBEAT_EVERY_MS = 1000;
const CHECK_EVERY_MS = 500;
/** How long model calls in flight are waited for, when the member is told to leave. */
const DRAIN_TIMEOUT_MS = 30_000;
const MAX_PASS_ON_DELAY_MS = 5000;
/** A run that no member finds in this many attempts, over an hour, has been deleted. Its command or a new member queues it again. */
const MAX_UNKNOWN_RUN_ATTEMPTS = 1000;

export interface Membership {
  /** The project whose runs it serves. */
  root: string;
  fleet: Fleet;
  notify: Notify;
}

/** Fails the attempt, so that Temporal soon offers the task to another member. */
function passOn(reason: string): ApplicationFailure {
  const nextRetryDelay = Math.min(100 * Context.current().info.attempt, MAX_PASS_ON_DELAY_MS);
  return ApplicationFailure.create({ message: reason, type: "NotForThisWorker", nextRetryDelay });
}

/** One `stepflow worker`. It passes each task from the shared queue to a process of that task's run, on this machine. */
export class FleetMember {
  private readonly membership: Membership;
  private readonly processes = new Set<WorkerProcess>();
  /** By run, the activity worker on this machine. */
  private readonly activityWorkers = new Map<string, Promise<WorkerProcess>>();
  private readonly attempts = new AttemptSender();
  private readonly said = new Set<string>();
  private isLeaving = false;

  constructor(membership: Membership) {
    this.membership = membership;
  }

  /** An `assignWorker` workflow's id starts with its run's. */
  folderOf(workflowId: string): RunFolder {
    return new RunFolder(join(this.membership.root, RECORD_FOLDERS.run, basename(workflowId.split("/")[0] ?? "")));
  }

  /** Another project's workers, or some with another key, may poll the same queue. */
  canServe(folder: RunFolder): boolean {
    const { queue, keyId } = this.membership.fleet;
    const fleet = folder.exists() ? folder.fleet() : undefined;
    if (fleet?.queue !== queue) return false;
    const advice = `it was started with another key. Every machine needs the same ${signingKeyPath()}.`;
    if (fleet.keyId !== keyId) this.sayOnce("warning", `Cannot serve ${folder.runId}: ${advice}`);
    return fleet.keyId === keyId;
  }

  activities(): AssignWorkerActivities {
    const names = Object.keys(TASK_ACTIVITIES);
    return {
      ...Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => this.relayTask(args)])),
      runWorkflowWorker: () => this.runWorkflowWorker(),
    };
  }

  /** Returns once its workers have finished their model calls in flight, and have exited. */
  async leave(): Promise<void> {
    this.isLeaving = true;
    for (const { child } of this.processes) child.kill("SIGTERM");
    await waitUntil(() => this.processes.size === 0, DRAIN_TIMEOUT_MS);
  }

  private currentFolder(): RunFolder {
    return this.folderOf(Context.current().info.workflowExecution?.workflowId ?? "");
  }

  /** Throws unless this member may serve the run. */
  private admit(folder: RunFolder): void {
    if (this.isLeaving) throw passOn("This worker is leaving.");
    if (!this.canServe(folder)) throw passOn("This worker serves another project, or has another key.");
    this.announce(folder);
  }

  private async runWorkflowWorker(): Promise<void> {
    const context = Context.current();
    const folder = this.currentFolder();
    const deletion = new DeletionDetector(folder);
    const isOver = (): boolean => {
      // A worker that started during a deletion would repeat the work whose records have gone so far.
      if (deletion.isGone()) return true;
      const { ended, paused } = folder.manifest();
      return ended !== undefined || paused !== undefined || !folder.fleet();
    };
    if (folder.exists() ? isOver() : context.info.attempt > MAX_UNKNOWN_RUN_ATTEMPTS) return;
    this.admit(folder);
    const heartbeats = setInterval(() => context.heartbeat(), HEARTBEAT_EVERY_MS);
    try {
      // The lease of a machine that has died has yet to run out, or a command holds the lock.
      while (!isOver() && !this.isLeaving && folder.lock.holder()) await context.sleep(CHECK_EVERY_MS);
      const worker = isOver() || this.isLeaving ? undefined : await this.start(folder, "workflow");
      while (worker && !isOver() && !hasExited(worker.child)) await context.sleep(CHECK_EVERY_MS);
      if (isOver()) return;
      if (this.isLeaving) throw passOn("This worker is leaving.");
      // A worker that has given up on purpose would only do so again.
      const nextRetryDelay = worker?.child.exitCode === 0 ? "30s" : undefined;
      throw ApplicationFailure.create({ message: "The run's workflow worker has exited.", nextRetryDelay });
    } finally {
      clearInterval(heartbeats);
    }
  }

  private async relayTask(args: unknown[]): Promise<unknown> {
    const context = Context.current();
    const folder = this.currentFolder();
    this.admit(folder);
    if (context.info.workflowExecution?.workflowId !== folder.runId || !isSigned(args[0]) || !args.every(isSigned))
      throw ApplicationFailure.nonRetryable("This activity is not signed with our key.", "Refused");
    const starting = this.activityWorkers.get(folder.runId) ?? this.start(folder, "activity");
    this.activityWorkers.set(folder.runId, starting);
    return this.attempts.send(context, (await starting).api, args);
  }

  /** The worker exits with this process. */
  private async start(folder: RunFolder, kind: WorkerKind): Promise<WorkerProcess> {
    const environment = currentEnvironment(folder.projectRoot);
    const worker = spawnWorker(environment, {
      log: folder.file("workerLog"),
      served: { leaving: () => undefined, heartbeat: this.attempts.heartbeat },
    });
    this.processes.add(worker);
    worker.socket.on("close", () => {
      this.processes.delete(worker);
      if (kind === "activity") this.activityWorkers.delete(folder.runId);
      // It may have been killed, as by `stop`, before it told of the run's end.
      else void sendQueued(folder.projectRoot);
    });
    // If it exits instead, the calls that follow fail, and Temporal tries again.
    await worker.api.assign({ folder: folder.path, kind, environment }).catch(() => undefined);
    return worker;
  }

  private announce(folder: RunFolder): void {
    if (!this.sayOnce("info", `Serving ${folder.runId}`)) return;
    const { choice } = resolveModel(folder.setup().models);
    const variable = choice && "provider" in choice && choice.provider.apiKeyEnv;
    if (variable && !process.env[variable])
      this.sayOnce("warning", `${variable} is not set here, so a run whose agent comes to this worker is paused.`);
  }

  /** Says whether the text was new. */
  private sayOnce(kind: "info" | "warning", text: string): boolean {
    if (this.said.has(text)) return false;
    this.said.add(text);
    this.membership.notify({ kind, text });
    return true;
  }
}
