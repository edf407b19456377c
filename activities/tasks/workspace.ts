import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../../project/workspace/git.js";
import type { Task } from "../../protocol/work/tasks.js";
import type { RunContext } from "../run-context.js";

/** Where a task works. */
export interface Workspace {
  /** The top of the checkout. */
  root: string;
  /** The task's working directory within it, which is what the permissions call the workspace. */
  cwd: string;
  worktree?: string;
}

export function workspaceOf({ folder, setup, worktrees }: RunContext, { id, call }: Task): Workspace {
  const agent = call.kind === "agent" ? call : undefined;
  const worktree = agent?.isolated ? `agent-${id}` : "worktree" in call ? call.worktree : undefined;
  const root = worktree === undefined ? folder.projectRoot : worktrees.placeOf(worktree).path;
  return { root, cwd: join(root, setup.directory, agent?.delegated?.cwd ?? ""), worktree };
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
