import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import { Client } from "@temporalio/client";
import { createLocalActivities } from "../activities/local-activities.js";
import { openRunContext, type RunContext } from "../activities/run-context.js";
import { createTaskActivities } from "../activities/task-activities.js";
import { type Attempts, attemptsFor } from "../activities/tasks/attempts.js";
import { stopRun } from "../control/stop.js";
import { codecFor } from "../engine/codec.js";
import { ensureEngine } from "../engine/engine.js";
import { closeExecution, newTaskQueue, planOf, terminateExecution } from "../engine/executions.js";
import { log } from "../engine/logging.js";
import { loadEngineSettings } from "../engine/settings.js";
import { workerOfCopy } from "../engine/workers.js";
import { serverHooks } from "../host/client.js";
import { rememberDeletedJobs } from "../project/jobs.js";
import { RunFolder } from "../project/records/run-folder.js";
import type { RunWriter } from "../project/records/run-writer.js";
import { withTimeout } from "../project/system/wait.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import { type ControlMessage, isRequest } from "../protocol/runs/control.js";
import type { Ending } from "../protocol/runs/run.js";
import { awaitedRun, isIdle } from "../protocol/sessions/state.js";
import type { Lifecycle } from "./lifecycle.js";
import { EngineConnection } from "./temporal/engine-connection.js";
import { ExecutionMonitor } from "./temporal/execution-monitor.js";
import { readHeartbeats } from "./temporal/heartbeats.js";
import { RunWorker } from "./temporal/run-worker.js";

const CHECK_EVERY_MS = 1000;
/** How long a worker that has done its work waits for the engine to close the execution. */
const CLOSE_TIMEOUT_MS = 3000;

/** What a spare has made before it had a run. */
export interface Preloaded {
  engine: EngineConnection;
  worker: RunWorker;
}

type Exit =
  /** The workflow has ended or paused the run, or its session is idle. */
  | { kind: "closed" }
  /** The workflow cannot record this ending, so the worker does. */
  | { kind: "ending"; ending: Ending }
  /** The run has not ended, and `resume` continues it. */
  | { kind: "interrupted"; reason: string };

export function noteInterruption(writer: RunWriter, reason: string): Promise<void> {
  return writer.emit(`interrupted/${Date.now()}`, { type: "run.interrupted", reason });
}

/** Runs the workflow and the activities of one run or session in this process, until the first reason to exit. */
export class RunService {
  private readonly writer: RunWriter;
  private readonly lifecycle: Lifecycle;
  private readonly run: RunContext;
  private readonly attempts: Attempts;
  private readonly settings = loadEngineSettings().settings;
  private readonly exit: Promise<Exit>;
  private leave: (exit: Exit) => void = () => undefined;
  private client: Client | undefined;
  private execution: ExecutionMonitor | undefined;
  private isLeaving = false;

  constructor(writer: RunWriter, lifecycle: Lifecycle) {
    this.writer = writer;
    this.lifecycle = lifecycle;
    this.exit = new Promise((resolve) => {
      this.leave = resolve;
    });
    this.run = openRunContext(writer);
    this.attempts = attemptsFor(this.run);
    process.on("SIGTERM", () => {
      // Another of the fleet's machines takes the run.
      if (writer.folder.fleet()) process.exit(0);
      lifecycle.link.isLeaving = true;
      this.leave({ kind: "interrupted", reason: "Its worker was told to exit." });
      void this.attempts.close("interrupt");
    });
    lifecycle.onRecordsDeleted = () => this.abandon();
  }

  async serve(preloaded?: Preloaded): Promise<void> {
    this.connect(preloaded).catch((error: unknown) => {
      log.error({ err: error }, "The worker cannot go on");
      this.leave({ kind: "interrupted", reason: messageOf(error) });
    });
    const exit = await this.exit;
    this.isLeaving = true;
    // The model calls that a paused run has in flight are paid for, so they are allowed to finish.
    const drained = this.attempts.close(exit.kind === "closed" ? "drain" : "interrupt");
    if (exit.kind !== "closed") await drained;
    if (exit.kind === "interrupted") {
      await this.writer.saveWorktrees();
      return noteInterruption(this.writer, exit.reason);
    }
    if (exit.kind === "ending") await this.writer.end(exit.ending);
    await Promise.all([drained, withTimeout(this.closeExecution(exit), CLOSE_TIMEOUT_MS).catch(() => undefined)]);
  }

  /** Leaves the execution in the state that tells how the run stands. */
  private async closeExecution(exit: Exit): Promise<void> {
    const { client, writer } = this;
    const { runId, paused } = writer.folder.manifest();
    if (!client) return;
    if (paused) {
      // An Update is answered only after the workflow task that set the status has completed.
      if (exit.kind === "closed") await this.execution?.deliver([]);
      const resume = `stepflow resume ${runId}${paused.flags ? ` ${paused.flags}` : ""}`;
      await terminateExecution(client, runId, `Paused. ${paused.reason} The next execution starts with: ${resume}`);
    } else if (exit.kind === "closed") {
      await client.workflow.getHandle(runId).result();
    } else if (exit.kind === "ending" && exit.ending.kind === "failed") {
      await closeExecution(client, planOf(writer.folder, this.settings), exit.ending);
    }
  }

  private async connect(preloaded?: Preloaded): Promise<void> {
    const { writer, settings, run, attempts } = this;
    const { folder } = writer;
    const other = workerOfCopy(folder);
    if (other) {
      throw new UsageError(
        `${folder.runId} is at work in ${new RunFolder(other.folder).projectRoot}, and a run and its copy cannot work at the same time. Pause or stop it there, or wait for its end, and then resume it here.`,
      );
    }
    // A run without transcripts has launched nothing.
    if (existsSync(folder.file("transcripts"))) rememberDeletedJobs(folder.file("jobs"));

    const [codec, address] = [await codecFor(folder), await ensureEngine(settings, serverHooks())];
    const engine = preloaded?.engine.fits(settings, address)
      ? preloaded.engine
      : await EngineConnection.open(settings, address);
    const client = (): Client => {
      const dataConverter = { payloadCodecs: [codec] };
      if (this.client?.connection !== engine.native)
        this.client = new Client({ connection: engine.native, namespace: settings.namespace, dataConverter });
      return this.client;
    };
    const execution = new ExecutionMonitor(planOf(folder, settings), client, () => writer.journalLength);
    const worker = await this.chooseWorker(engine, await execution.queueToTakeOver(), preloaded);
    const local = createLocalActivities({ ...run, writer }, attempts, {
      onClosed: () => this.leave({ kind: "closed" }),
      cancelExecution: (child) => this.cancelChildRun(child),
      planOf: (child) => planOf(child, settings),
      readHeartbeats: () => readHeartbeats(client(), codec, folder.runId),
    });
    const activities = { ...local, ...createTaskActivities(run, attempts, () => Context.current()) };

    // Polling starts only once an execution of another build has been replaced.
    await execution.check(worker.taskQueue);
    this.execution = execution;
    this.lifecycle.link.handlers.deliver = async (message) => (await execution.deliver([message]))[0];
    await Promise.all([
      worker.run({ runId: folder.runId, codec, activities, record: (batch) => writer.record(batch) }),
      this.repeat(() => execution.deliverMissed(this.unserved())),
      folder.fleet() && this.repeat(() => writer.collectPosted()),
      this.repeat(async () => {
        if (await engine.repair()) execution.hasCrashed = true;
        worker.follow(engine);
      }),
      this.repeat(async () => {
        const ending = await execution.check(worker.taskQueue);
        if (ending) this.leave({ kind: "ending", ending });
        else if (this.isIdleSession()) await execution.signalNoViewer();
      }),
    ]);
  }

  /** The spare's own worker is used, unless an execution that is still open ties the run to another task queue. */
  private async chooseWorker(engine: EngineConnection, taskQueue?: string, preloaded?: Preloaded): Promise<RunWorker> {
    if (preloaded?.engine === engine && taskQueue === undefined) return preloaded.worker;
    void preloaded?.worker.discard();
    return RunWorker.create(engine, this.settings.namespace, taskQueue ?? newTaskQueue());
  }

  private unserved(): ControlMessage[] {
    return this.writer.unserved(this.run.controls.read());
  }

  private isIdleSession(): boolean {
    const { folder, state } = this.writer;
    return folder.isSession && isIdle(state) && !this.unserved().some(isRequest) && !folder.viewerLock.holder();
  }

  private async cancelChildRun(child: RunFolder): Promise<void> {
    if (this.client && !workerOfCopy(child))
      await closeExecution(this.client, planOf(child, this.settings), { kind: "stopped" });
  }

  /** Ends the work without writing to the records. Nobody would read the result of a session's run, so that is stopped. */
  private async abandon(): Promise<void> {
    const { folder, state } = this.writer;
    const child = awaitedRun(state);
    this.isLeaving = true;
    await Promise.allSettled([
      this.attempts.close("interrupt"),
      this.client && terminateExecution(this.client, folder.runId, "The run's records were deleted."),
      child !== undefined && stopRun(folder.runBeside(child), (stopped) => this.cancelChildRun(stopped)),
    ]);
  }

  /** Repeats a step every second, through any outage. Only an error that a person must put right ends the service. */
  private async repeat(step: () => Promise<void>): Promise<void> {
    for (await sleep(CHECK_EVERY_MS); !this.isLeaving; await sleep(CHECK_EVERY_MS)) {
      await step().catch((error: unknown) => {
        if (error instanceof UsageError) throw error;
        log.warn({ err: error }, "The engine is not answering");
      });
    }
  }
}
