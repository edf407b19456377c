// Recovery for a task whose worktree was lost and has been recreated from the run's records.

import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { outputTail } from "../../project/job-output.js";
import type { JobFolder } from "../../project/jobs.js";
import { unlessMissing } from "../../project/system/files.js";
import { GitError } from "../../project/workspace/git.js";
import { gitWrapperEnv } from "../../project/worktrees/stash.js";
import { headline } from "../../protocol/text.js";
import type { Task } from "../../protocol/work/tasks.js";
import { type DatedEntry, isOpening } from "../../protocol/work/transcript.js";
import { commandEnvironment, runToEnd } from "../jobs/launch.js";
import { runScope } from "../permissions/approval.js";
import { FileLimits } from "../permissions/file-limits.js";
import type { RunContext } from "../run-context.js";
import { Sandbox } from "../sandbox/sandbox.js";
import type { TaskControl } from "./task-control.js";

/** Needs no permission check, since the command was checked when the script first ran it. */
async function runSetupAgain(run: RunContext, key: string, command: string, control: TaskControl): Promise<void> {
  const { folder, setup, worktrees } = run;
  const name = `setup-${key}`;
  // If a setup command outlived an earlier worker, attach to it.
  const launches = folder.jobs(name);
  const job = launches.find((other) => other.state().kind === "running") ?? folder.job(name, Date.now());
  const cwd = join(worktrees.folder, key, setup.directory);
  await worktrees.beginSetup(key, command);
  mkdirSync(cwd, { recursive: true });
  const sandbox = new Sandbox(
    run,
    new FileLimits(setup.permissions, { ...runScope(run, cwd), worktrees: worktrees.folder }),
  );
  const launch = { command, cwd, ...commandEnvironment(run, gitWrapperEnv(worktrees.folder)) };
  const end = await runToEnd(job, { ...launch, confine: (env) => sandbox.confine(job, env) }, control);
  await sandbox.settle(job, end);
  const hasPassed = end.kind === "exited" && end.exitCode === 0;
  await folder.changes.observe(key);
  await worktrees.endSetup(key, { isDueAgain: !hasPassed });
  if (hasPassed) return;
  const { tail } = await outputTail(job, 300);
  throw new GitError(
    `The worktree ${key} had to be made again, and its setup failed: ${headline(tail, 300)} (see ${job.outputPath})`,
  );
}

/** Prepares a worktree for a task. If the worktree was recreated, its setup command runs again first. */
export async function prepareWorktree(
  run: RunContext,
  key: string,
  { command, control }: { command: string; control: TaskControl },
): Promise<void> {
  const prepare = (): Promise<string | undefined> => run.worktrees.prepare(key, command);
  if ((await prepare()) === undefined) return;
  const setUp = async (): Promise<void> => {
    // Another task may have run the setup while this one waited for the lock.
    for (let setup = await prepare(); setup !== undefined; setup = await prepare())
      await runSetupAgain(run, key, setup, control);
  };
  const whileHeld = (): void => {
    control.progress();
    control.throwIfShouldStop();
  };
  await run.folder.taskLock(`setup-${key}`).hold(setUp, { whileHeld });
}

type Span = [began: number, ended: number];

function spanOf(job: JobFolder): Span[] {
  const began = job.launch()?.date;
  const exit = unlessMissing(() => statSync(job.exitPath));
  return began === undefined ? [] : [[began, exit?.size ? exit.mtimeMs : Infinity]];
}

/**
 * When the agent edited files. An edit happens right after the entry that precedes its result. A coding CLI's edits
 * cannot be told from its other calls, so all of its calls count.
 */
function editsIn(entries: DatedEntry[]): Span[] {
  const isCli = entries.some(({ kind }) => kind === "turn");
  return entries.flatMap((entry, at): Span[] => {
    if (entry.kind !== "tool" || entry.isError) return [];
    const began = entries[at - 1]?.at ?? entry.at;
    return isCli ? [[began, entry.at]] : entry.effect?.change ? [[began, began]] : [];
  });
}

/** Throws if the task changed files after the worktree's last save, and the worktree was then lost. */
export function checkNothingLost({ folder, worktrees }: RunContext, { id }: Task, key: string): void {
  const gaps = worktrees.gapsOf(key);
  if (gaps.length === 0) return;
  const entries = folder.transcript(id);
  // Only the latest attempt counts: an earlier attempt has already failed with this error.
  const since = entries.findLast((entry) => isOpening(entry) || entry.kind === "end")?.at ?? 0;
  const steps = [...editsIn(entries), ...folder.jobs(id).flatMap(spanOf)].filter(([began]) => began >= since);
  if (!gaps.some(([savedAt, remadeAt]) => steps.some(([began, ended]) => ended > savedAt && began < remadeAt))) return;
  throw new GitError(
    `The worktree ${key} was removed while this task was at work, and the task's latest changes were lost with it. They must be checked and made again, for which \`resume\` gives it another attempt.`,
  );
}
