import { outputTail } from "../../project/job-output.js";
import type { JobFolder } from "../../project/jobs.js";
import { isFolder } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { formatDuration, headline } from "../../protocol/text.js";
import { completedWith, failedWith, type JobCall, type JobResult, type Matches } from "../../protocol/work/calls.js";
import { guardFor, withApproval } from "../permissions/approval.js";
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

/** Checks permissions and launches the job if it is new, then waits for it to end. */
async function follow(context: Context, job: JobFolder, watcher: Watcher): Promise<CommandResult> {
  const { task, transcript } = context;
  const { command, cwd = ".", env } = task.call;
  const guard = guardFor(context);
  const directory = realPath(guard.workspace, cwd);
  if (job.state().kind === "new") {
    const where = `${cwd === "." ? "" : ` in ${cwd}`}${env ? ` with ${JSON.stringify(env)}` : ""}`;
    const request = { position: `${transcript.openedAt}`, action: `run${where}: ${command}` };
    if (!task.options.isCleared)
      await withApproval(context, guard, request, (judge) => judge.checkCommand(command, directory));
    if (!isFolder(directory)) throw new Refusal(`its cwd, ${cwd}, is not a directory`, false);
  }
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
  { task }: Context,
  job: JobFolder,
  { end, note }: CommandResult,
  matches: Matches | undefined,
): Promise<OutcomeWithoutUsage> {
  const exitCode = end.kind === "exited" ? end.exitCode : null;
  const { tail } = await outputTail(job, TAIL_CHARS);
  const json = JSON.stringify({
    ok: exitCode === 0,
    exitCode,
    output: note === undefined ? tail : `${tail}${note}\n`,
    logPath: job.outputPath,
    matches,
  } satisfies JobResult);
  if (exitCode === 0 || (exitCode !== null && !task.call.mustPass)) return { kind: "completed", json };
  const error =
    end.kind === "exited"
      ? `The command exited with ${exitCode}: ${headline(tail.slice(-300), 300)}`
      : end.kind === "timed-out"
        ? `The job timed out after ${formatDuration(task.options.timeoutMs ?? 0)}, and was killed.`
        : "The job was lost: its process is gone and left no exit code.";
  return { kind: "failed", cause: "error", error, json };
}

export async function runJob(context: Context): Promise<OutcomeWithoutUsage> {
  const { run, task, transcript } = context;
  const { command } = task.call;
  const launch = (): Promise<void> =>
    transcript.add({ kind: "launch", pass: run.writer.pass, command, basis: basisOf(context) });
  if (!transcript.hasBegun(task.notBefore) || transcript.last?.kind === "end") {
    if (transcript.hasBegun()) await killCommands(run, task.id);
    await launch();
  }
  if (run.rehearsal) {
    const output = `[rehearsed output of: ${headline(command, 60)}]`;
    return completedWith({ ok: true, exitCode: 0, output, logPath: null } satisfies JobResult);
  }
  await prepareWorkspace(context);
  try {
    for (let launches = 1; ; launches++) {
      const job = run.folder.job(task.id, transcript.openedAt);
      const watcher = new Watcher(context, job);
      const result = await follow(context, job, watcher);
      const { end } = result;
      // A stopped job gets here only after the user's `retry` or `resume`, so it is launched again.
      const isDueAgain =
        end.kind === "stopped" || (end.kind === "lost" && task.options.rerun && launches < MAX_LAUNCHES);
      if (!isDueAgain) return await conclude(context, job, result, await watcher.finish());
      await launch();
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return failedWith("error", `The job was not run: ${error.explanation}`);
  }
}
