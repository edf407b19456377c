import { sep } from "node:path";
import { stopRun } from "../control/stop.js";
import { relocated } from "../project/records/places.js";
import { readProgress, readReport } from "../project/records/report.js";
import type { RunFolder } from "../project/records/run-folder.js";
import type { RunWriter } from "../project/records/run-writer.js";
import { importedFiles } from "../project/scripts/imported-files.js";
import { realPath } from "../project/system/real-path.js";
import type { ClosingReport, ExecutionState, LocalActivities, RunExecutionState } from "../protocol/runs/activities.js";
import type { ExecutionPlan } from "../protocol/runs/executions.js";
import { journalStateOf } from "../protocol/runs/journal.js";
import type { RunProgress } from "../protocol/runs/progress.js";
import type { RunReport } from "../protocol/runs/run.js";
import type { CompiledScript } from "../protocol/setup/script.js";
import { headline, shortJson, someOf } from "../protocol/text.js";
import { completedWith, failedWith, type Outcome } from "../protocol/work/calls.js";
import { type Basis, CHECKOUT } from "../protocol/work/changes.js";
import { openMessageOf } from "../protocol/work/remote-task.js";
import type { BatchWait, TaskHeartbeat } from "../protocol/work/tasks.js";
import { queuedCallOf, seenBy, stepsOf } from "../protocol/work/transcript.js";
import { NO_USAGE } from "../protocol/work/usage.js";
import { addFollowUp } from "./agent/follow-up.js";
import { pinCheck } from "./checks/pin.js";
import { settleRun } from "./delegation/follow-run.js";
import { findPlace } from "./findings/place.js";
import { findTestCommand } from "./findings/test-command.js";
import { listFiles } from "./listing.js";
import { cancelRemoteWork } from "./remote/cancel.js";
import type { RunContext } from "./run-context.js";
import { loadChildScript, writeEvidence } from "./script-calls.js";
import { checkAtEnd } from "./staleness/run-checks.js";
import type { TaskContext } from "./tasks/context.js";
import { failUnlessTransient } from "./tasks/errors.js";
import type { RunningTasks } from "./tasks/running-tasks.js";
import { killCommands, runTask } from "./tasks/task.js";
import { Transcript } from "./tasks/transcript.js";

/** The run's context in the workflow worker, the only worker that writes the journal and the events. */
interface WriterContext extends RunContext {
  writer: RunWriter;
}

const MAX_CAUSES = 10;

/** Builds the initial state of a new execution from the records. */
function open(run: WriterContext, tasks: RunningTasks, { spending }: RunProgress): ExecutionState {
  const { writer, setup, controlMessages, folder } = run;
  tasks.detachAll();
  return {
    limits: setup.limits,
    delegation: setup.delegation,
    models: setup.models,
    roles: setup.roles.map(({ name, source, model, remote }) => ({ name, source, model, remote })),
    pass: writer.pass,
    state: structuredClone(writer.state),
    controls: writer.unserved(controlMessages.read()),
    spending: Object.fromEntries(spending),
    taskQueue: folder.fleet()?.queue,
  };
}

function openRun(run: WriterContext, tasks: RunningTasks): RunExecutionState {
  const { folder, writer, rehearsal } = run;
  const { script, args, answers, reuse, unattended, timeout } = folder.runSetup();
  const progress = readProgress(folder);
  const delegated = [...progress.tasks.values()].filter(({ parent, endedAt }) => parent && endedAt !== undefined);
  const journalState = journalStateOf(folder.journal(), writer.pass);
  const queued: Record<string, BatchWait> = {};
  for (const id of progress.unfinished) {
    const entries = folder.transcript(id);
    journalState.unfinished[id] ??= seenBy(entries);
    const call = queuedCallOf(stepsOf(entries));
    if (call) queued[id] = { reason: "batch", request: call.request, expected: call.expected };
  }
  return {
    ...open(run, tasks, progress),
    script,
    args,
    answers,
    reuse,
    unattended,
    timeout,
    rehearsal,
    journalState,
    delegated,
    queued,
  };
}

/** Cleans up a task that is forced to fail: records its pending follow-up, and ends its remote task or child run. */
async function abandon(context: TaskContext): Promise<void> {
  const { run, task, transcript } = context;
  await cancelRemoteWork(context);
  if (transcript.hasBegun()) await addFollowUp(context);
  if (task.call.kind !== "run" || !run.folder.runBeside(task.call.runId).exists()) return;
  await stopRun(run.folder.runBeside(task.call.runId));
  await settleRun(context, task.call);
}

/** Excludes one of the script's own files from change tracking. */
async function exclude({ folder, cwd, rehearsal }: RunContext, path: string): Promise<void> {
  if (!rehearsal) await folder.changes.exclude(realPath(realPath(sep, cwd), path));
}

async function noteImports({ folder, relocate, rehearsal }: RunContext, script: CompiledScript): Promise<void> {
  if (rehearsal) return;
  for (const { path } of importedFiles({ ...script, path: relocated(script.path, relocate) }))
    await folder.changes.noteImport(path);
}

function checkoutBasis({ folder }: RunContext): Basis {
  return { workspaces: [CHECKOUT], seen: folder.changes.read().position };
}

interface Hooks {
  /** Called once the workflow has ended or paused the run, or has found the session idle. */
  onClosed: () => void;
  planOf: (folder: RunFolder) => ExecutionPlan;
  readHeartbeats: () => Promise<TaskHeartbeat[]>;
}

function closingReportOf({ status, value, usage, agents, phases, failures, stale, paused }: RunReport): ClosingReport {
  const causes = [
    ...(paused ? [paused.reason] : []),
    // The script's own error is recorded last but explains the most, so the order is reversed.
    ...failures.toReversed().map(({ label, error }) => `${label}: ${headline(error, 500)}`),
    ...stale.map(({ label, files }) => `${label}: stale, because of ${someOf(files)}`),
  ];
  const more = causes.length > MAX_CAUSES ? [`and ${causes.length - MAX_CAUSES} more`] : [];
  return { status, value: shortJson(value), usage, agents, phases, causes: [...causes.slice(0, MAX_CAUSES), ...more] };
}

export function createLocalActivities(
  run: WriterContext,
  tasks: RunningTasks,
  { onClosed, planOf, readHeartbeats }: Hooks,
): LocalActivities {
  return {
    async openRun() {
      const state = openRun(run, tasks);
      await noteImports(run, state.script);
      return state;
    },
    openSession: () => Promise.resolve(open(run, tasks, readProgress(run.folder))),
    planChildRun(runId) {
      const child = run.folder.runBeside(runId);
      return Promise.resolve(child.exists() ? planOf(child) : null);
    },
    releaseWorker: () => Promise.resolve(onClosed()),
    async loadScript(call) {
      // The args stay as they are after a move, because the ids of the script's calls follow from them.
      const moved = { ...relocated(call, run.relocate), args: call.args };
      const outcome = await loadChildScript(run, moved, (text) => run.writer.warn(text));
      if (outcome.kind !== "completed") return outcome;
      const script = JSON.parse(outcome.json) as CompiledScript;
      await exclude(run, script.path);
      await noteImports(run, script);
      return outcome;
    },
    listFiles: (call) => listFiles(run, call, checkoutBasis(run)),
    findPlace: (call) => findPlace(run, call, checkoutBasis(run)),
    findTestCommand: () => Promise.resolve({ ...completedWith(findTestCommand(run.cwd) ?? null), provisional: true }),
    pinCheck: (call) => pinCheck(run, relocated(call, run.relocate)).catch(failUnlessTransient),
    async writeEvidence(given) {
      const call = { ...given, path: given.path && relocated(given.path, run.relocate) };
      if (call.path) await exclude(run, call.path);
      return writeEvidence(run, call);
    },
    endActivation: () => Promise.resolve(),
    readSilence: async () => Object.fromEntries((await readHeartbeats()).map(({ task, silentMs }) => [task, silentMs])),
    async interruptTask(id) {
      await tasks.replace(id, async (control) => {
        await killCommands(run, id);
        if (openMessageOf(run.folder.transcript(id))) {
          const transcript = new Transcript(run.folder.transcriptPath(id), control, run.keyMask);
          await cancelRemoteWork({ run, transcript }).finally(() => transcript.close());
        }
        return { kind: "suspended", wait: { reason: "handover" }, usage: NO_USAGE };
      });
    },
    failTask: async (task, failure) =>
      run.writer.hasEnded
        ? failedWith(failure.cause, failure.error)
        : (tasks.replace(task.id, async (control) => {
            await killCommands(run, task.id);
            return runTask({ run, task, control }, async (context) => {
              await abandon(context);
              return { kind: "failed", ...failure };
            });
          }) as Promise<Outcome>),
    async closeRun(ending) {
      if (ending.kind === "paused" || run.folder.isSession) tasks.detachAll();
      else await tasks.close("interrupt");
      await run.writer.end(ending, () => checkAtEnd(run));
      const report = readReport(run.folder);
      onClosed();
      return closingReportOf(report);
    },
  };
}
