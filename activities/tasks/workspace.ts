import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../../project/workspace/git.js";
import type { Setup } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { findRole } from "../../protocol/setup/role-names.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { Task } from "../../protocol/work/tasks.js";
import type { RunContext } from "../run-context.js";

/** Where a task works. */
export interface Workspace {
  /** The top of the checkout. */
  root: string;
  /** The task's working directory within it, which is what the permissions call the workspace. */
  cwd: string;
  worktree?: string;
  /** The worktree is the task's alone. */
  isOwn: boolean;
  /** Variables that the commands which run in it are given. */
  env?: NodeJS.ProcessEnv;
}

/** A role's wish gives way to a worktree that the call names. A delegated agent works where its parent can see it. */
function isIsolated({ roles }: Setup, { isolated, worktree, delegated, role }: AgentCall): boolean {
  return isolated ?? (worktree === undefined && !delegated && findRole(roles, role)?.isolated === true);
}

export function workspaceOf({ folder, setup, worktrees }: RunContext, { id, call }: Task): Workspace {
  const agent = call.kind === "agent" ? call : undefined;
  const isOwn = agent !== undefined && id !== MAIN && isIsolated(setup, agent);
  const worktree = isOwn ? `agent-${id}` : "worktree" in call ? call.worktree : undefined;
  const root = worktree === undefined ? folder.projectRoot : worktrees.placeOf(worktree).path;
  return { root, cwd: join(root, setup.directory, agent?.delegated?.cwd ?? ""), worktree, isOwn };
}

/** Makes the worktree if the workspace is one, and it is not there. */
export async function prepareWorkspace(run: RunContext, { cwd, worktree }: Workspace): Promise<void> {
  if (worktree === undefined || run.rehearsal) return;
  await run.worktrees.ensure(worktree);
  mkdirSync(cwd, { recursive: true });
  run.checkoutCheck ??= new Git(run.folder.projectRoot).uncommittedFiles().then(async ([file]) => {
    if (file === undefined) return;
    const text = `The checkout has uncommitted changes, such as ${file}. Worktrees are cut from the last commit, without them.`;
    await run.writer.emit("uncommitted", { type: "warning", text });
  });
  await run.checkoutCheck;
}

/** Called when a task has done its work, and before its outcome is recorded. */
export async function finishWorkspace(
  run: RunContext,
  task: Task,
  { root, worktree, isOwn }: Workspace,
): Promise<void> {
  if (!isOwn || worktree === undefined || run.rehearsal) return;
  if ((await run.worktrees.release(worktree)) !== "has-ignored-files") return;
  await run.writer.warn(
    `"${task.options.label}" wrote only files that git ignores, so they are on no branch. They are in ${root}`,
  );
}
