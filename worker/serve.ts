import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { createLocalActivities } from "../activities/local-activities.js";
import { openRunContext, type RunContext } from "../activities/run-context.js";
import { checkOnStart } from "../activities/staleness/run-checks.js";
import { createTaskActivities } from "../activities/task-activities.js";
import { type Attempts, attemptsFor } from "../activities/tasks/attempts.js";
import { workerOfCopy } from "../engine/workers.js";
import { stopRun } from "../project/control/stop.js";
import { rememberDeletedJobs } from "../project/jobs.js";
import { RunFolder } from "../project/records/run-folder.js";
import { RunWriter } from "../project/records/run-writer.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import { RUN_WORKFLOW, SESSION_WORKFLOW } from "../protocol/runs/activities.js";
import { type ControlMessage, isRequest } from "../protocol/runs/control.js";
import type { Ending } from "../protocol/runs/run.js";
import { awaitedRun, isIdle } from "../protocol/sessions/state.js";
import { RUNAWAY_SCRIPT } from "../protocol/setup/script.js";
import { enableInterpreter, loadBundle } from "./bundle.js";
import { onRecordsDeleted } from "./deletion.js";
import { Execution } from "./temporal/execution.js";
import { Link } from "./temporal/link.js";
import { installLogging } from "./temporal/logging.js";
import { recordSink } from "./temporal/record-sink.js";

const TEND_EVERY_MS = 1000;
const RELAY_EVERY_MS = 100;
const FAREWELL_MS = 3000;

type Exit =
  /** The workflow has ended or paused the run, or its session rests. */
  | { kind: "closed" }
  /** The workflow cannot write it, so the worker does. */
  | { kind: "ending"; ending: Ending }
  /** The run has not ended, and `resume` continues it. */
  | { kind: "interrupted"; reason: string };

function noteInterruption(writer: RunWriter, reason: string): Promise<void> {
  return writer.emit(`interrupted/${Date.now()}`, { type: "run.interrupted", reason });
}

/** One worker's service of one run or session, until the first reason to leave. */
class Service {
  private readonly writer: RunWriter;
  private readonly log: Logger;
  private readonly run: RunContext;
  private readonly attempts: Attempts;
  /** It leads a fleet's run, whose tasks go to the hands. */
  private readonly isLead: boolean;
  private readonly exit: Promise<Exit>;
  private leave: (exit: Exit) => void = () => undefined;
  private link: Link | undefined;
  private isLeaving = false;

  constructor(writer: RunWriter, runaway: Promise<void>) {
    this.writer = writer;
    this.exit = new Promise((resolve) => {
      this.leave = resolve;
    });
    this.run = openRunContext(writer);
    this.attempts = attemptsFor(this.run);
    this.isLead = writer.folder.fleet() !== undefined;
    this.log = installLogging();
    void runaway.then(() => this.leave({ kind: "ending", ending: { kind: "failed", error: RUNAWAY_SCRIPT } }));
    process.on("SIGTERM", () => {
      // Another of the fleet's workers takes its place.
      if (this.isLead) process.exit(0);
      this.leave({ kind: "interrupted", reason: "Its worker was told to exit." });
      void this.attempts.close("interrupt");
    });
    onRecordsDeleted(() => this.abandon());
  }

  async serve(): Promise<void> {
    this.connect().catch((error: unknown) => {
      this.log.error({ err: error }, "The worker cannot go on");
      this.leave({ kind: "interrupted", reason: messageOf(error) });
    });
    const exit = await this.exit;
    this.isLeaving = true;
    // The model calls that a paused run has in flight are paid for, so they are seen to their end.
    await this.attempts.close(exit.kind === "closed" ? "drain" : "interrupt");
    if (exit.kind === "interrupted") {
      await this.writer.saveWorktrees();
      await noteInterruption(this.writer, exit.reason);
      return;
    }
    if (exit.kind === "ending") await this.writer.end(exit.ending);
    const handle = this.link?.client.workflow.getHandle(this.writer.folder.runId);
    const farewell = exit.kind === "closed" ? handle?.result() : handle?.terminate("The run has ended");
    await Promise.race([farewell?.catch(() => undefined), sleep(FAREWELL_MS)]);
  }

  private async connect(): Promise<void> {
    const { folder } = this.writer;
    const other = workerOfCopy(folder);
    if (other) {
      throw new UsageError(
        `${folder.runId} is at work in ${new RunFolder(other.folder).projectRoot}, and a run and its copy cannot work at the same time. Pause or stop it there, or wait for its end, and then resume it here.`,
      );
    }
    const { name, revision } = folder.manifest();
    // A run without transcripts has launched nothing.
    if (existsSync(folder.file("transcripts"))) rememberDeletedJobs(folder.file("jobs"));
    const controls = folder.controls();
    const { code, build } = loadBundle();
    const local = createLocalActivities({ ...this.run, writer: this.writer }, this.attempts, {
      onClosed: () => this.leave({ kind: "closed" }),
      terminate: (id) => this.terminateRun(id),
    });
    const link = await Link.open(folder, {
      workflowBundle: { code },
      buildId: build,
      activities: { ...local, ...createTaskActivities(this.run, this.attempts) },
      enableNonLocalActivities: !this.isLead,
      sinks: recordSink(
        (batch) => this.writer.record(batch),
        (error) => this.log.error({ err: error }, "The records cannot be written, so the run waits"),
      ),
    });
    this.link = link;
    // Only now that the workflow's thread has loaded: a changed flag makes V8 drop all compiled code that it is offered.
    enableInterpreter();
    const execution = new Execution({
      workflow: folder.isSession ? SESSION_WORKFLOW : RUN_WORKFLOW,
      runId: folder.runId,
      name,
      taskQueue: link.worker.options.taskQueue,
      build,
      revision,
      project: folder.projectRoot,
      historyLimit: link.settings.history_limit,
    });
    const unserved = (): ControlMessage[] => this.writer.unserved(controls.read());
    const mayRest = (): boolean =>
      folder.isSession && isIdle(this.writer.state) && !unserved().some(isRequest) && !folder.viewerLock.holder();
    // Polling starts only once an execution of another build has been replaced.
    await execution.tend(link.client);
    await Promise.all([
      link.worker.run(),
      this.repeat(RELAY_EVERY_MS, () => execution.relay(() => link.client, unserved())),
      this.isLead && this.repeat(RELAY_EVERY_MS, () => this.writer.collectPosted()),
      this.repeat(TEND_EVERY_MS, async () => {
        if (await link.repair()) execution.hasCrashed = true;
      }),
      this.repeat(TEND_EVERY_MS, async () => {
        const ending = await execution.tend(link.client);
        if (ending) this.leave({ kind: "ending", ending });
        else if (mayRest()) await execution.offerRest(link.client);
      }),
    ]);
  }

  /** For a run of this session. */
  private async terminateRun(id: string): Promise<void> {
    if (workerOfCopy(this.writer.folder.runBeside(id))) return;
    await this.link?.client.workflow.getHandle(id).terminate("Its session stopped it");
  }

  /** Ends the work without writing to the records. Nobody would read the result of a session's run, so that is stopped. */
  private async abandon(): Promise<void> {
    const { folder, state } = this.writer;
    const run = awaitedRun(state);
    this.isLeaving = true;
    await Promise.allSettled([
      this.attempts.close("interrupt"),
      this.link?.client.workflow.getHandle(folder.runId).terminate("Its records were deleted"),
      run !== undefined && stopRun(folder.runBeside(run), (id) => this.terminateRun(id)),
    ]);
  }

  /** An outage is waited out. Only what a person must put right ends the service. */
  private async repeat(everyMs: number, step: () => Promise<void>): Promise<void> {
    for (await sleep(everyMs); !this.isLeaving; await sleep(everyMs)) {
      await step().catch(async (error: unknown) => {
        if (error instanceof UsageError) throw error;
        this.log.warn({ err: error }, "The engine is not answering");
        await sleep(TEND_EVERY_MS);
      });
    }
  }
}

export async function serve(path: string, runaway: Promise<void>): Promise<void> {
  const folder = new RunFolder(path);
  try {
    await checkOnStart(folder);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return RunWriter.once(folder, (writer) => noteInterruption(writer, error.message));
  }
  await new Service(await RunWriter.open(folder), runaway).serve();
}
