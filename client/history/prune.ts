import { projectRoot } from "../../project/paths.js";
import { findRun, readOrReport, whyUnreadable } from "../../project/records/catalog.js";
import { emptyTrash, removeRecords } from "../../project/records/remove.js";
import { readStatus } from "../../project/records/report.js";
import type { RecordKind, RunFolder } from "../../project/records/run-folder.js";
import { storedSchedules } from "../../project/schedules/store.js";
import { messageOf } from "../../protocol/errors.js";
import { baselineOf } from "../schedules/earlier-runs.js";
import { SessionFeed } from "../sessions/feed.js";
import { projectsIn, recordsIn, type Scope, timeAgo } from "./scope.js";

export interface PruneOptions extends Scope {
  olderThan: string;
}

interface Records {
  id: string;
  kind: RecordKind;
  project: string;
}

/** Records that are not old enough are in neither list. */
export interface PruneResult {
  dryRun: boolean;
  removed: Records[];
  kept: (Records & { reason: string })[];
  /** Records that cannot be read, and so were left alone. */
  warnings: string[];
  /** Removals that failed. */
  problems: string[];
}

const IN_USE = "Another stepflow process is using it.";

/** When a run last ended, or else when the run or session last did anything. */
function lastActive(folder: RunFolder): number {
  const { ended, createdAt } = folder.manifest();
  return ended ? Date.parse(ended.at) : (folder.events().entries.at(-1)?.at ?? Date.parse(createdAt));
}

function isFinished(folder: RunFolder): boolean {
  if (!folder.isSession) return folder.manifest().ended !== undefined;
  const feed = new SessionFeed(folder);
  feed.read();
  return feed.hasSettled();
}

/** The ids of the runs that a session has started or resumed. */
function runsOf(session: RunFolder): string[] {
  const { entries } = session.events();
  return entries.flatMap((event) => (event.type === "task.submitted" && event.kind === "run" ? event.label : []));
}

/** The name of each of the project's schedules, by the run that its next run is compared with. */
function baselinesIn(root: string): Map<string, string> {
  const own = storedSchedules().stored.filter(({ schedule }) => projectRoot(schedule.cwd) === root);
  return new Map(
    own.flatMap(({ schedule }) => {
      const reference = baselineOf(schedule);
      // A baseline may also be a file, which names no run.
      const run = reference && readOrReport(root, [], () => findRun(root, reference));
      return run ? [[run.runId, schedule.name]] : [];
    }),
  );
}

/** Prunes one project, and adds to `result`. */
class Pruner {
  private readonly cutoff: number;
  private readonly result: PruneResult;
  /** By run, a remaining session that has used it. */
  private readonly sessionOf = new Map<string, string>();
  private baselines = new Map<string, string>();
  private readonly removedSessions = new Set<string>();

  constructor(cutoff: number, result: PruneResult) {
    this.cutoff = cutoff;
    this.result = result;
  }

  /** The sessions go first, since a session that stays keeps its runs. */
  async prune(root: string): Promise<void> {
    const { warnings, problems, dryRun } = this.result;
    if (!dryRun) await emptyTrash(root).catch((error: unknown) => problems.push(messageOf(error)));
    for (const { folder } of recordsIn([root], ["session"], warnings)) {
      if (await this.pruneOne(folder)) this.removedSessions.add(folder.runId);
      else
        for (const run of readOrReport(folder.path, [], () => runsOf(folder)) ?? [])
          this.sessionOf.set(run, folder.runId);
    }
    this.baselines = readOrReport(root, warnings, () => baselinesIn(root)) ?? this.baselines;
    for (const { folder } of recordsIn([root], ["run"], warnings)) await this.pruneOne(folder);
  }

  /** Returns whether the records are removed, or in a dry run would be. */
  private async pruneOne(folder: RunFolder): Promise<boolean> {
    const { result } = this;
    const records: Records = {
      id: folder.runId,
      kind: folder.isSession ? "session" : "run",
      project: folder.projectRoot,
    };
    let isRemoving = false;
    try {
      if (!this.isOld(folder)) return false;
      let reason = (await this.reasonToKeep(folder)) ?? (folder.lock.holder() && IN_USE);
      isRemoving = reason === undefined && !result.dryRun;
      if (isRemoving) reason = await this.remove(folder);
      if (reason === undefined) result.removed.push(records);
      else result.kept.push({ ...records, reason });
      return reason === undefined;
    } catch (error) {
      if (isRemoving) result.problems.push(`${folder.runId} cannot be removed: ${messageOf(error)}`);
      else result.warnings.push(whyUnreadable(folder.path, error));
      return false;
    }
  }

  private isOld(folder: RunFolder): boolean {
    return lastActive(folder) < this.cutoff;
  }

  /** Changes nothing, so a dry run decides in the same way. */
  private async reasonToKeep(folder: RunFolder): Promise<string | undefined> {
    const { runId } = folder;
    if (!isFinished(folder)) return `It is ${readStatus(folder)}. To end it: stepflow stop ${runId}`;
    if (folder.viewerLock.holder()) return "It is open in a chat.";
    const session = this.remainingSession(folder);
    if (session !== undefined) return `It belongs to ${session}, which is kept.`;
    const schedule = this.baselines.get(runId);
    if (schedule !== undefined) return `It is the baseline of the schedule ${schedule}.`;
    if (folder.batches.openBatches().length > 0)
      return `It has a batch whose replies are not collected. To collect them: stepflow resume ${runId}`;
    return folder.worktrees().findUnmergedWork();
  }

  private remainingSession(run: RunFolder): string | undefined {
    // The manifest names the session even if the session's own records are damaged.
    const { session } = run.manifest();
    const remains =
      session !== undefined && !this.removedSessions.has(session) && run.runBeside(session, "session").exists();
    return remains ? session : this.sessionOf.get(run.runId);
  }

  /** Returns a reason if the records have to stay after all. They go last, since they say where the worktrees are. */
  private async remove(folder: RunFolder): Promise<string | undefined> {
    if (!folder.lock.tryAcquire("command")) return IN_USE;
    try {
      // It may have been resumed before the lock was taken.
      if (!isFinished(folder) || !this.isOld(folder)) return IN_USE;
      const [kept] = Object.entries((await folder.worktrees().removeAll()).kept);
      if (kept) return kept.join(": ");
      await removeRecords(folder);
      return undefined;
    } finally {
      folder.lock.release();
    }
  }
}

/** Removes the old runs and idle sessions that nothing needs, with their worktrees, branches and refs. */
export async function pruneRecords(cwd: string, options: PruneOptions): Promise<PruneResult> {
  const cutoff = timeAgo(options.olderThan, "--older-than");
  const result: PruneResult = { dryRun: options.dryRun === true, removed: [], kept: [], warnings: [], problems: [] };
  for (const root of await projectsIn(cwd, options, result.warnings)) await new Pruner(cutoff, result).prune(root);
  return result;
}
