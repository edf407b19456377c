// Ties a task's work to the run's change log.
import { basename } from "node:path";
import { MAX_FILES } from "../../project/changes/scan.js";
import { MAX_TOTAL_BYTES } from "../../project/changes/version.js";
import type { JobFolder } from "../../project/jobs.js";
import { findStep } from "../../protocol/sessions/channels.js";
import { formatCount } from "../../protocol/text.js";
import { type Author, type Basis, CHECKOUT, type Command, callOf } from "../../protocol/work/changes.js";
import type { Task } from "../../protocol/work/tasks.js";
import { workspacesReadBy, worktreeKey } from "../../protocol/work/workspaces.js";
import type { RunContext } from "../run-context.js";
import type { Workspace } from "./context.js";

interface Work {
  run: RunContext;
  task: Task;
  workspace: Pick<Workspace, "worktree"> & Partial<Pick<Workspace, "keys" | "isScratch">>;
}

const NO_VERSIONS = `stepflow cannot tell which files commands change: git cannot read the repository, or more than ${formatCount(MAX_FILES)} files or ${MAX_TOTAL_BYTES / 2 ** 20} MiB are neither committed nor ignored. So your own edits make no result stale, and \`stepflow undo\` will refuse. Commit or ignore those files.`;

export function workspaceKey({ worktree }: Work["workspace"]): string {
  return worktree === undefined ? CHECKOUT : worktreeKey(worktree);
}

/**
 * The workspaces that the task may change: its own first, and then the worktrees whose path is in its prompt or
 * command.
 */
export function workspaceKeys(workspace: Work["workspace"]): string[] {
  return workspace.isScratch ? [] : [...new Set([workspaceKey(workspace), ...(workspace.keys ?? [])])];
}

export function authorOf({ run: { writer }, task: { id } }: Pick<Work, "run" | "task">): Author {
  const { channels, turn } = writer.state;
  return { task: id, turn: findStep(channels, id)?.channel.turn ?? turn?.id };
}

/** The state of the files that the task's result depends on, as a position in the change log. */
export function basisOf({ run, task: { id, call, options }, workspace }: Work): Basis | undefined {
  if (call.kind === "run" || call.kind === "question") return undefined;
  const history = run.folder.changes.read();
  return {
    workspaces: [...new Set([workspaceKey(workspace), ...workspacesReadBy(call)])],
    seen: history.position,
    wrote: history.wrote.get(callOf(id)),
    rerun: options.rerun || undefined,
  };
}

async function begin({ run }: Pick<Work, "run">, commands: Command[]): Promise<void> {
  for (const command of commands) {
    const { isCompared } = await run.folder.changes.begin(command);
    if (!isCompared) await run.writer.warn(NO_VERSIONS);
  }
}

async function end({ run }: Pick<Work, "run">, commands: Command[]): Promise<void> {
  for (const command of commands) await run.folder.changes.end(command);
}

export function isBackgroundJob({ run, task }: Pick<Work, "run" | "task">): boolean {
  return run.folder.isSession && task.call.kind === "job";
}

/** Records what changes while a shell command runs. `follow` launches it or attaches to it, and may leave it running. */
export async function recordJob<T>(work: Work, job: JobFolder, follow: () => Promise<T>): Promise<T> {
  const isBackground = isBackgroundJob(work) || undefined;
  const command = { ...authorOf(work), id: basename(job.path), at: Date.now(), hasJob: true, isBackground } as const;
  const commands = workspaceKeys(work.workspace).map((workspace) => ({ ...command, workspace }));
  if (job.state().kind === "new") await begin(work, commands);
  const result = await follow();
  await end(work, commands);
  return result;
}

/**
 * Records what changes during work that, unlike a job, does not outlive this process, such as an MCP call or a coding
 * CLI's turn. A new file that was created before `at` is not taken for its work.
 */
export async function recordCall<T>(
  work: Pick<Work, "run" | "task">,
  workspaces: string[],
  call: () => Promise<T>,
  at = Date.now(),
): Promise<T> {
  const commands = workspaces.map((workspace) => ({ ...authorOf(work), id: work.task.id, at, workspace }));
  await begin(work, commands);
  try {
    return await call();
  } finally {
    await end(work, commands);
  }
}
