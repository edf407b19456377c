import { putTestsBack } from "../../project/checks/check-record.js";
import { outputTail } from "../../project/job-output.js";
import type { JobFolder } from "../../project/jobs.js";
import { isFolder } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { changesText } from "../../protocol/findings/proof.js";
import { rehearseJob } from "../../protocol/rehearsal/outcomes.js";
import { formatDuration, headline } from "../../protocol/text.js";
import { failedWith, type JobCall, type JobResult, type Matches } from "../../protocol/work/calls.js";
import { judgeCheck, prepareCheck } from "../checks/enforce.js";
import { prepareScratch } from "../findings/scratch.js";
import { runProofStep } from "../findings/step.js";
import { guardFor, recordRefusal, withApproval } from "../permissions/approval.js";
import type { Guard } from "../permissions/guard.js";
import { Refusal } from "../permissions/refusal.js";
import { basisOf } from "../tasks/changes.js";
import type { OutcomeWithoutUsage, TaskContext } from "../tasks/context.js";
import { killCommands } from "../tasks/task.js";
import { prepareWorkspace } from "../tasks/workspace.js";
import { type CommandResult, runConfined } from "./confined.js";
import { Watcher } from "./watch.js";

const TAIL_CHARS = 20_000;
/** Limits the relaunches of a command that kills its own shell every time. */
const MAX_LAUNCHES = 3;

type Context = TaskContext<JobCall>;

/** Checks permissions, and puts the files into the state that the job needs. */
async function prepare(context: Context, job: JobFolder, guard: Guard, directory: string): Promise<void> {
  const { task, transcript } = context;
  const { command, cwd = ".", env, scratch } = task.call;
  const where = `${cwd === "." ? "" : ` in ${cwd}`}${env ? ` with ${JSON.stringify(env)}` : ""}`;
  const action = scratch
    ? ["in a scratch worktree,", changesText(scratch), `run: ${command}`].filter(Boolean).join("\n")
    : `run${where}: ${command}`;
  const authorize = (check: (judge: Guard) => void): Promise<void> =>
    withApproval(context, guard, { position: `${transcript.openedAt}`, action }, check);
  if (!task.options.isCleared) await authorize((judge) => judge.checkCommand(command, directory));
  if (scratch) {
    const changed = await prepareScratch(context, scratch);
    await authorize((judge) => changed.map((path) => judge.checkWrite(path)));
  }
  if (!isFolder(directory)) throw new Error(`The job was not run: its cwd, ${cwd}, is not a directory.`);
  if (task.options.check) await prepareCheck(context, job, task.options.check);
}

/** Launches the job if it is new, then waits for it to end. */
async function follow(context: Context, job: JobFolder, watcher: Watcher): Promise<CommandResult> {
  const { task } = context;
  const { command, cwd = ".", env } = task.call;
  const guard = guardFor(context);
  const directory = realPath(guard.workspace, cwd);
  if (job.state().kind === "new") await prepare(context, job, guard, directory);
  const { timeoutMs } = task.options;
  const whileRunning = (): Promise<void> => watcher.poll();
  return runConfined(context, job, {
    command,
    cwd: directory,
    givenEnv: env,
    timeoutMs,
    limits: guard.limits,
    whileRunning,
  });
}

async function conclude(
  context: Context,
  job: JobFolder,
  { end, note }: CommandResult,
  matches: Matches | undefined,
): Promise<OutcomeWithoutUsage> {
  const { task } = context;
  const exitCode = end.kind === "exited" ? end.exitCode : null;
  const { tail } = await outputTail(job, TAIL_CHARS);
  const result: JobResult = {
    ok: exitCode === 0,
    exitCode,
    output: note === undefined ? tail : `${tail}${note}\n`,
    logPath: job.outputPath,
    matches,
  };
  const { check } = task.options;
  const json = JSON.stringify(check ? await judgeCheck(context, job, check, result) : result);
  if (exitCode === 0 || (exitCode !== null && !task.call.mustPass)) return { kind: "completed", json };
  const error =
    end.kind === "exited"
      ? `The command exited with ${exitCode}: ${headline(tail.slice(-300), 300)}`
      : end.kind === "timed-out"
        ? `The job timed out after ${formatDuration(task.options.timeoutMs ?? 0)}, and was killed.`
        : "The job was lost: its process is gone and left no exit code.";
  return { kind: "failed", cause: "error", error, json };
}

async function launch(context: Context): Promise<void> {
  const { run, task, transcript } = context;
  await transcript.add({ kind: "launch", pass: run.writer.pass, command: task.call.command, basis: basisOf(context) });
}

async function runToResult(context: Context): Promise<OutcomeWithoutUsage> {
  const { run, task, transcript } = context;
  await prepareWorkspace(context);
  try {
    for (let launches = 1; ; launches++) {
      const job = run.folder.job(task.id, transcript.openedAt);
      const watcher = new Watcher(context, job);
      const result = await follow(context, job, watcher);
      if (task.options.check) await putTestsBack(run.writer, [job]);
      const { end } = result;
      // A stopped job gets here only after the user's `retry` or `resume`, so it is launched again.
      const isDueAgain =
        end.kind === "stopped" || (end.kind === "lost" && task.options.rerun && launches < MAX_LAUNCHES);
      if (!isDueAgain) return await conclude(context, job, result, await watcher.finish());
      await launch(context);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await recordRefusal(context, "job", error.explanation);
    return failedWith("error", `The job was not run: ${error.explanation}`);
  }
}

export async function runJob(context: Context): Promise<OutcomeWithoutUsage> {
  const { run, task, transcript } = context;
  const { scratch } = task.call;
  if (!transcript.hasBegun(task.notBefore) || transcript.last?.kind === "end") {
    if (transcript.hasBegun()) await killCommands(run, task.id);
    await launch(context);
  }
  if (run.rehearsal) return rehearseJob(task);
  return scratch ? runProofStep(context, () => runToResult(context)) : runToResult(context);
}
