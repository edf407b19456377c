import { findRun, readCatalog } from "../project/records/catalog.js";
import { GitError } from "../project/workspace/git.js";
import { UsageError } from "../protocol/errors.js";

export interface CleanResult {
  removed: string[];
  /** Branches with work that exists nowhere else, or that `resume` still needs. */
  kept: string[];
  /** For each kept branch, the reason. */
  reasons: Record<string, string>;
  problems: string[];
}

/** Removes the worktrees and branches of one run, or of every run that has ended. The runs' records stay. */
export async function cleanRuns(cwd: string, run: string | undefined, discardsWork: boolean): Promise<CleanResult> {
  const named = run === undefined ? undefined : findRun(cwd, run);
  if (named && !named.manifest().ended)
    throw new UsageError(`Run ${named.runId} has not ended. Stop it first: stepflow stop ${named.runId}`);
  if (!named && discardsWork) throw new UsageError("--force discards unmerged work, so it needs the run to be named.");
  const result: CleanResult = { removed: [], kept: [], reasons: {}, problems: [] };
  for (const folder of named ? [named] : readCatalog(cwd).runs.map((entry) => entry.folder)) {
    const worktrees = folder.worktrees();
    // The lock keeps a `resume` out meanwhile.
    if (!worktrees.exist || !folder.manifest().ended || !folder.lock.tryAcquire("command")) continue;
    try {
      const { removed, kept } = await worktrees.clean({
        force: discardsWork,
        isComplete: folder.manifest().ended?.status === "completed",
      });
      result.removed.push(...removed);
      result.kept.push(...Object.keys(kept));
      Object.assign(result.reasons, kept);
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      result.problems.push(error.message);
    } finally {
      folder.lock.release();
    }
  }
  return result;
}
