import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../../project/workspace/git.js";
import { gitWrapperEnv } from "../../project/worktrees/stash.js";
import type { Setup } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { findRole } from "../../protocol/setup/role-names.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { Task } from "../../protocol/work/tasks.js";
import { workspacesNamedBy, worktreeKey } from "../../protocol/work/workspaces.js";
import type { RunContext } from "../run-context.js";
import type { TaskContext, Workspace } from "./context.js";
import { checkNothingLost, prepareWorktree } from "./worktree-recovery.js";

/**
 * A worktree named by the call overrides the role's `isolation`. A subagent ignores it too, so that its parent can see
 * its work.
 */
function isIsolated({ roles }: Setup, { isolated, worktree, delegated, role }: AgentCall): boolean {
  return isolated ?? (worktree === undefined && !delegated && findRole(roles, role)?.isolated === true);
}

export function workspaceOf({ folder, setup, worktrees }: RunContext, { id, call }: Task): Workspace {
  const agent = call.kind === "agent" ? call : undefined;
  const job = call.kind === "job" ? call : undefined;
  if (job?.scratch) {
    const root = worktrees.scratch.pathOf(id);
    const place = { root, cwd: join(root, setup.directory), env: gitWrapperEnv(worktrees.folder) };
    return { ...place, isOwn: false, isSetup: false, isScratch: true, keys: [], branches: [] };
  }
  const isOwn = agent !== undefined && id !== MAIN && isIsolated(setup, agent);
  const worktree = isOwn ? `agent-${id}` : "worktree" in call ? call.worktree : undefined;
  const root = worktree === undefined ? folder.projectRoot : worktrees.placeOf(worktree).path;
  const branches = workspacesNamedBy(call).filter((key) => worktrees.has(key));
  const named = branches.filter((key) => JSON.stringify(call).includes(`worktrees/${folder.runId}/${key}`));
  const keys = [...new Set([...(worktree === undefined ? [] : [worktreeKey(worktree)]), ...named])];
  return {
    root,
    cwd: join(root, setup.directory, agent?.delegated?.cwd ?? ""),
    worktree,
    isOwn,
    env: keys.length > 0 ? gitWrapperEnv(worktrees.folder) : undefined,
    keys,
    branches,
    command: job?.command,
    isSetup: job?.mustPass === true && worktree !== undefined,
  };
}

/** Writes the worktrees' pending warnings to the run's events. */
export async function reportWarnings({ worktrees, writer }: RunContext): Promise<void> {
  for (const text of worktrees.takeWarnings()) await writer.warn(text);
}

async function warnOfUncommittedFiles({ folder, writer }: RunContext): Promise<void> {
  const [file] = await new Git(folder.projectRoot).uncommittedFiles();
  if (file === undefined) return;
  const text = `The checkout has uncommitted changes, such as ${file}. Worktrees are cut from the last commit, without them, unless worktree() is given { base: "working" }.`;
  await writer.emit("uncommitted", { type: "warning", text });
}

/** Makes the worktrees and branches that the task needs, if they are not there. */
export async function prepareWorkspace({ run, workspace, control }: TaskContext): Promise<void> {
  const { worktrees } = run;
  const { cwd, worktree, keys, branches, command = "", isSetup } = workspace;
  if (run.rehearsal || workspace.isScratch || !(worktree !== undefined || worktrees.exist)) return;
  const own = worktree === undefined ? undefined : worktreeKey(worktree);
  try {
    await worktrees.restoreBranches(branches);
    for (const key of keys) {
      if (isSetup && key === own) await worktrees.beginSetup(key, command);
      else await prepareWorktree(run, key, { command, control });
    }
  } finally {
    await reportWarnings(run);
  }
  if (own === undefined) return;
  mkdirSync(cwd, { recursive: true });
  if (worktrees.hasChosenBase(own)) return;
  run.checkoutCheck ??= warnOfUncommittedFiles(run);
  await run.checkoutCheck;
}

/** Puts what the task has changed in worktrees into git and the run's records. Call it before its outcome is recorded. */
export async function finishWorkspace(run: RunContext, task: Task, workspace: Workspace): Promise<void> {
  const { worktrees } = run;
  const { worktree, keys, isOwn, isSetup } = workspace;
  const own = worktree === undefined ? undefined : worktreeKey(worktree);
  // A task can fail before its worktree is made.
  if (run.rehearsal || keys.length === 0 || (own !== undefined && !worktrees.has(own))) return;
  if (isSetup && own) await worktrees.endSetup(own, { isDueAgain: false });
  try {
    for (const key of keys) if (worktrees.has(key)) await worktrees.save(key);
  } finally {
    await reportWarnings(run);
  }
  for (const key of keys) checkNothingLost(run, task, key);
  if (!isOwn || own === undefined || (await worktrees.release(own)) !== "on-no-branch") return;
  await run.writer.warn(
    `"${task.options.label}" left only files that git ignores or has stashed, so they are on no branch. They are in ${workspace.root}`,
  );
}
