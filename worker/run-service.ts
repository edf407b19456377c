import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createLocalActivities } from "../activities/local-activities.js";
import { openRunContext, type RunContext } from "../activities/run-context.js";
import { createTaskActivities } from "../activities/task-activities.js";
import { type RunningTasks, runningTasksFor } from "../activities/tasks/running-tasks.js";
import { closeExecutionOf } from "../control/close-execution.js";
import { stopRun } from "../control/stop.js";
import { receiveAttempts } from "../engine/attempt-relay.js";
import { enableInterpreter } from "../engine/bundle.js";
import { ensureServer } from "../engine/embedded/server.js";
import { ensureEngine } from "../engine/engine.js";
import { log } from "../engine/log.js";
import { planOf } from "../engine/plan.js";
import type { EngineSettings } from "../engine/settings.js";
import { loadSigningKey } from "../engine/signing-key.js";
import { workerOfCopy } from "../engine/workers.js";
import { serverHooks } from "../host/client.js";
import { rememberDeletedJobs } from "../project/jobs.js";
import { RunFolder } from "../project/records/run-folder.js";
import type { RunWriter } from "../project/records/run-writer.js";
import { checkLeases } from "../project/system/leases.js";
import { withTimeout } from "../project/system/wait.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { RecordBatch } from "../protocol/runs/activities.js";
import { type ControlMessage, type ControlResult, isRequest } from "../protocol/runs/control.js";
import type { Ending } from "../protocol/runs/run.js";
import { awaitedRun, isIdle } from "../protocol/sessions/state.js";
import { RUNAWAY_SCRIPT } from "../protocol/setup/script.js";
import { resumeCommand } from "../protocol/wording/runs.js";
import { targetOf } from "./engine-target.js";
import type { Lifecycle } from "./lifecycle.js";
import type { TemporalThread } from "./temporal-thread.js";

const CHECK_EVERY_MS = 1000;
/** How long a worker that has done its work waits for the engine to close the execution. */
const CLOSE_TIMEOUT_MS = 5000;
const REDELIVER_EVERY_MS = 200;
/** With more lines in events.jsonl, a crashed run restarts from its journal. A long replay would be taken for a runaway. */
const MAX_REPLAYED_EVENTS = 2000;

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
  private readonly temporal: TemporalThread;
  private readonly run: RunContext;
  private readonly tasks: RunningTasks;
  private readonly settings: EngineSettings;
  private readonly exit: Promise<Exit>;
  private leave: (exit: Exit) => void = () => undefined;
  /** The workflow's answer to each control message so far, by the message's id. */
  private readonly results = new Map<string, ControlResult | undefined>();
  private isLeaving = false;

  constructor(writer: RunWriter, lifecycle: Lifecycle, temporal: TemporalThread, settings: EngineSettings) {
    this.settings = settings;
    this.temporal = temporal;
    this.writer = writer;
    this.lifecycle = lifecycle;
    this.exit = new Promise((resolve) => {
      this.leave = resolve;
    });
    this.run = openRunContext(writer);
    this.tasks = runningTasksFor(this.run);
    lifecycle.onTerminate = () => {
      // Another of the fleet's machines takes the run.
      if (writer.folder.fleet()) process.exit(0);
      void lifecycle.link.announceExit();
      this.leave({ kind: "interrupted", reason: "Its worker was told to exit." });
      void this.tasks.close("interrupt");
    };
    lifecycle.onRecordsDeleted = () => this.abandon();
  }

  async serve(): Promise<void> {
    this.connect().catch((error: unknown) => {
      log("The worker cannot go on", error);
      this.leave({ kind: "interrupted", reason: messageOf(error) });
    });
    const exit = await this.exit;
    this.isLeaving = true;
    // The model calls that a paused run has in flight are paid for, so they are allowed to finish.
    const drained = this.tasks.close(exit.kind === "closed" ? "drain" : "interrupt");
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
    const { folder } = this.writer;
    const { api } = this.temporal;
    const { runId, paused } = folder.manifest();
    if (exit.kind === "ending" && exit.ending.kind === "failed") return closeExecutionOf(folder, exit.ending);
    if (exit.kind !== "closed") return;
    if (!paused) {
      const closed = api.waitUntilClosed().then(() => true);
      // Temporal redoes a closing workflow task if an event arrives during it, and forgets any Update that the task had.
      while (!(await withTimeout(closed, REDELIVER_EVERY_MS))) await this.deliver().catch(() => undefined);
      return;
    }
    // An Update is answered only after the workflow task that has set the status is complete.
    await api.deliver([]);
    checkLeases();
    const resume = resumeCommand(runId, paused.flags);
    await api.terminate(
      `Paused. ${paused.reason} To continue it: ${resume}. To open its latest execution: stepflow ui ${runId}`,
    );
  }

  private async connect(): Promise<void> {
    const { writer, settings, temporal } = this;
    const { folder } = writer;
    const other = workerOfCopy(folder);
    if (other) {
      throw new UsageError(
        `${folder.runId} is at work in ${new RunFolder(other.folder).projectRoot}, and a run and its copy cannot work at the same time. Pause or stop it there, or wait for its end, and then resume it here.`,
      );
    }
    // A run without transcripts has launched nothing.
    if (existsSync(folder.file("transcripts"))) rememberDeletedJobs(folder.file("jobs"));
    this.provideActivities();
    let target = await targetOf(settings, await ensureEngine(settings, serverHooks()));
    await temporal.api.open({
      target,
      plan: planOf(folder, settings),
      folder: folder.path,
      signingKey: await loadSigningKey(),
      // A machine that has fallen silent may still poll the old task queue, and would never answer.
      mayReplay: !folder.fleet() && writer.eventCount <= MAX_REPLAYED_EVENTS,
    });
    enableInterpreter();
    this.lifecycle.link.handlers.deliver = (message) => this.deliver(message);
    void temporal.watchForRunaway().then(() => {
      this.leave({ kind: "ending", ending: { kind: "failed", error: RUNAWAY_SCRIPT } });
    });
    const restartServer = async (): Promise<void> => {
      const { address, pid } = await ensureServer(settings, serverHooks());
      if (pid === target.serverPid) return;
      const next = await targetOf(settings, address);
      await temporal.api.reconnect(next);
      target = next;
    };
    await Promise.all([
      temporal.api.poll(),
      // The SDK itself waits for a cluster to come back.
      settings.address === null && this.repeat(restartServer),
      folder.fleet() && this.repeat(() => writer.collectPosted()),
      this.repeat(() => this.deliver()),
      this.repeat(() => this.checkExecution()),
    ]);
  }

  private provideActivities(): void {
    const { writer, run, tasks, settings, temporal } = this;
    const local = createLocalActivities({ ...run, writer }, tasks, {
      onClosed: () => this.leave({ kind: "closed" }),
      planOf: (child) => planOf(child, settings),
      readHeartbeats: () => temporal.api.readHeartbeats(),
    });
    Object.assign(
      temporal.handlers,
      receiveAttempts(temporal.api, (attempt) => ({ ...local, ...createTaskActivities(run, tasks, attempt) })),
      // A closing workflow task that is redone must add nothing to a run that has ended.
      { record: async (batch: RecordBatch) => (writer.hasEnded ? undefined : writer.record(batch)) },
      { checkLeases },
    );
  }

  private async checkExecution(): Promise<void> {
    const ending = await this.temporal.api.check(this.writer.journalLength);
    if (ending) this.leave({ kind: "ending", ending });
    else if (this.isIdleSession()) await this.temporal.api.signalNoViewer();
  }

  /**
   * Sends the stored control messages that the workflow has not had yet, oldest first, and returns the answer to `wanted`.
   * Some may be from commands that could not reach this worker.
   */
  private async deliver(wanted?: ControlMessage): Promise<ControlResult | undefined> {
    const messages = this.unserved().filter(({ id }) => !this.results.has(id));
    const results = messages.length > 0 ? await this.temporal.api.deliver(messages) : [];
    for (const [index, { id }] of messages.entries()) this.results.set(id, results[index]);
    return wanted && (this.results.get(wanted.id) ?? "applied");
  }

  private unserved(): ControlMessage[] {
    return this.writer.unserved(this.run.controlMessages.read());
  }

  private isIdleSession(): boolean {
    const { folder, state } = this.writer;
    return folder.isSession && isIdle(state) && !this.unserved().some(isRequest) && !folder.viewerLock.holder();
  }

  /** Ends the work without writing to the records. Nobody would read the result of a session's run, so that is stopped. */
  private async abandon(): Promise<void> {
    const { folder, state } = this.writer;
    const child = awaitedRun(state);
    this.isLeaving = true;
    await Promise.allSettled([
      this.tasks.close("interrupt"),
      this.temporal.api.terminate("The run's records were deleted."),
      child !== undefined && stopRun(folder.runBeside(child)),
    ]);
  }

  /** Repeats a step every second, through any outage. Only an error that a person must put right ends the service. */
  private async repeat(step: () => Promise<unknown>): Promise<void> {
    for (await sleep(CHECK_EVERY_MS); !this.isLeaving; await sleep(CHECK_EVERY_MS)) {
      await step().catch((error: unknown) => {
        if (error instanceof UsageError) throw error;
        log("The engine is not answering", error);
      });
    }
  }
}
