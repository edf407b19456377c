// Finds the calls whose results are no longer true because someone else has changed files.

import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import pLimit from "p-limit";
import { ExternalChanges } from "../../project/changes/external.js";
import type { ChangeHistory } from "../../project/changes/history.js";
import { isReverted } from "../../project/changes/reapply.js";
import { callsOf, type StartedCall, tailOf } from "../../project/records/tail.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import type { JobResult, Listing, Place } from "../../protocol/work/calls.js";
import { ANY_FILE, CHECKOUT, callOf } from "../../protocol/work/changes.js";
import { isOpening, stepsOf, type TranscriptEntry, toolCallsOf } from "../../protocol/work/transcript.js";
import { hasPlaceChanged } from "../findings/place.js";
import { changesToListing } from "../listing.js";
import type { RunContext } from "../run-context.js";
import { ReadRepeater, type Step, toolSteps } from "./reads.js";

const MAX_CONCURRENT_CHECKS = 8;

export interface OutdatedCall {
  call: StartedCall;
  /** Relative to the root of its workspace. */
  files: string[];
  /** The call has no side effects, has failed, or has `rerun: true`. */
  isSafeToRedo: boolean;
}

type Verdict = Pick<OutdatedCall, "isSafeToRedo"> & { paths: string[] };

interface Scope {
  events: readonly RunEvent[];
  /** Calls from passes before this one are no longer part of the run. */
  firstPass: number;
  /**
   * Set for the check at the end of a run, which repeats reads only where a change is recorded, and counts only files
   * that git tracks or the run wrote.
   */
  isAtEnd: boolean;
}

type Run = Pick<RunContext, "folder" | "setup" | "relocate">;

class ExternalEditCheck {
  private readonly run: Run;
  private readonly isAtEnd: boolean;
  private readonly history: ChangeHistory;
  private readonly external: ExternalChanges;
  private readonly reads: ReadRepeater;
  /**
   * The files of each call that is already listed as stale. Such a call stays in the tail (see records/tail.ts), since
   * the run never acted on a valid result of it.
   */
  private readonly listed: Map<string, string[]>;
  /** The calls that were the sole author of a file tool's edit, or of a change to a tracked file. */
  private readonly writers = new Set<string>();

  constructor(run: Run, calls: StartedCall[], { events, isAtEnd }: Scope) {
    this.run = run;
    this.isAtEnd = isAtEnd;
    this.history = run.folder.changes.read();
    this.external = new ExternalChanges(run.folder.changes, new Set(calls.map(({ id }) => id)));
    this.reads = new ReadRepeater(run);
    this.listed = new Map(RunProgress.of(events).stale.map(({ task, files }) => [task, files]));
    for (const { by, files, isEdit } of this.history.sets) {
      const [author] = by;
      if (author && by.length === 1 && (isEdit || files.some(({ isTracked }) => isTracked)))
        this.writers.add(callOf(author.task));
    }
  }

  async check(call: StartedCall, tail: string[]): Promise<OutdatedCall[]> {
    const [ownWorkspace = ""] = call.basis.workspaces;
    const listed = this.listed.get(call.id);
    const { workspaces } = call.basis;
    const root = this.external.rootOf(ownWorkspace);
    // If the worktree is gone, a stale result cannot be shown to be valid again.
    if (!existsSync(root)) return listed ? [{ call, files: listed, isSafeToRedo: false }] : [];
    const checked = await this.checkInTail(call, listed ? workspaces : tail, listed !== undefined);
    const verdict = checked?.paths.length ? checked : this.checkInHistory(call);
    const shown = (path: string): string => {
      const owner = workspaces.map((one) => this.external.rootOf(one)).find((one) => `${path}/`.startsWith(`${one}/`));
      return relative(call.kind === "agent" ? root : (owner ?? root), path) || ANY_FILE;
    };
    const { missed } = call.basis;
    const fromRun = missed && missed.position > this.history.acceptedAt(call.id) ? missed.files : [];
    const files = [...new Set([...(verdict?.paths.map(shown) ?? []), ...fromRun])].sort();
    return files.length > 0
      ? [{ call, files, isSafeToRedo: fromRun.length === 0 && verdict?.isSafeToRedo === true }]
      : [];
  }

  private async checkInTail(call: StartedCall, workspaces: string[], isListed: boolean): Promise<Verdict | undefined> {
    const [ownWorkspace = ""] = call.basis.workspaces;
    if (workspaces.length === 0) return undefined;
    if (call.kind === "listing" || call.kind === "place") return this.checkLookup(call);
    // A pinned check takes the user's own changes into account each time that it runs.
    if (call.kind === "pin") return undefined;
    return call.kind === "agent"
      ? this.checkAgent(call, ownWorkspace, isListed)
      : this.checkJob(call, workspaces, isListed);
  }

  /**
   * Checks a call that the run has already acted on. It goes stale only if someone reverts the run's work: a job if it
   * passed with that work in place, and an agent in a worktree if none of its work is left to merge.
   */
  private checkInHistory(call: StartedCall): Verdict | undefined {
    const { id, kind, basis, outcome } = call;
    const { external, history } = this;
    const gone = basis.workspaces.filter((workspace) => external.revertedFiles(workspace).length > 0);
    if (gone.length === 0 || outcome?.kind !== "completed") return undefined;
    const from = Math.max(basis.seen, history.acceptedAt(id));
    const paths = gone.flatMap((workspace) => {
      const changed = new Set(external.since(from, workspace, id));
      const isEmptied = kind === "agent" && workspace !== CHECKOUT && external.isFullyReverted(id, workspace);
      const hasPassed = kind === "job" && this.exitCodeOf(call) === 0;
      const mattersTo = (path: string): boolean =>
        hasPassed ? external.isWrittenByAnotherCall(path, id) : isEmptied && external.isWrittenBy(path, id);
      return external.revertedFiles(workspace).filter((path) => changed.has(path) && mattersTo(path));
    });
    return { paths, isSafeToRedo: basis.rerun === true };
  }

  /** A listing or a finding's place is no task, so it is not checked at the end, where it could only be listed as stale. */
  private async checkLookup({ kind, outcome }: StartedCall): Promise<Verdict | undefined> {
    if (this.isAtEnd || outcome?.kind !== "completed") return undefined;
    const cwd = join(this.external.rootOf(CHECKOUT), this.run.setup.directory);
    if (kind === "place") {
      const place = JSON.parse(outcome.json) as Place;
      const hasChanged = await hasPlaceChanged({ ...this.run, cwd }, place);
      return { paths: hasChanged ? [join(this.external.rootOf(CHECKOUT), place.path)] : [], isSafeToRedo: true };
    }
    const changed = await changesToListing({ ...this.run, cwd }, JSON.parse(outcome.json) as Listing);
    return { paths: changed.map((path) => resolve(cwd, path)), isSafeToRedo: true };
  }

  /** A worktree's diff or merge is treated as a job that is safe to run again. */
  private checkJob(call: StartedCall, workspaces: string[], isListed: boolean): Verdict | undefined {
    const { id, kind, basis, outcome } = call;
    const hasFailed = kind === "job" && ![0, undefined].includes(this.exitCodeOf(call) ?? undefined);
    if (outcome?.kind === "failed" || (kind === "job" && outcome && !hasFailed && !isListed && this.writers.has(id)))
      return undefined;
    const isSafeToRedo = kind !== "job" || hasFailed || basis.rerun === true;
    const began = kind === "job" ? this.history.began.get(id) : basis.seen;
    const from = Math.max(began ?? Infinity, this.history.acceptedAt(id));
    const changed = workspaces.flatMap((workspace) => this.external.since(from, workspace, id));
    if (isSafeToRedo && kind === "job" && !this.isAtEnd) return { paths: changed, isSafeToRedo };
    // A job that left files, such as a test report, is the run's last write. Its result still depends on the files that
    // other calls wrote.
    const onlyOtherCallsFiles = !isSafeToRedo && outcome && !isListed && this.history.wrote.has(id);
    const counts = (path: string): boolean =>
      onlyOtherCallsFiles ? this.external.isWrittenByAnotherCall(path, id) : this.external.isProjectFile(path);
    return { paths: changed.filter(counts), isSafeToRedo };
  }

  private exitCodeOf({ id, outcome }: StartedCall): number | null {
    if (outcome) return outcome.kind === "completed" ? (JSON.parse(outcome.json) as JobResult).exitCode : null;
    const { folder } = this.run;
    const state = folder.job(id, folder.transcript(id).findLastIndex(isOpening)).state();
    return state.kind === "exited" ? state.exitCode : null;
  }

  private async checkAgent(call: StartedCall, ownWorkspace: string, isListed: boolean): Promise<Verdict | undefined> {
    const { id, outcome, subagents } = call;
    if (outcome?.kind === "completed" && !isListed && this.writers.has(id)) return undefined;
    if (this.isAtEnd && !isListed && !this.external.hasAnySince(0, ownWorkspace)) return undefined;
    const paths: string[] = [];
    let isSafeToRedo = outcome !== undefined || !this.history.began.has(id);
    for (const task of [id, ...subagents]) {
      const all = stepsOf(this.run.folder.transcript(task));
      const conversation = all.slice(Math.max(0, all.findLastIndex(isOpening)));
      const [start] = conversation;
      if (start?.kind !== "start" || !start.basis) continue;
      const cwd = join(this.external.rootOf(ownWorkspace), start.cwd ?? "");
      const steps = toolSteps(conversation);
      const isCli = conversation.some(({ kind }) => kind === "turn");
      if (isCli || task !== id || steps.some(({ effect }) => effect.kind === "other")) isSafeToRedo = false;
      if (isCli) paths.push(...this.namedByCli(conversation, start.basis.seen, { id, ownWorkspace }));
      for (const step of steps) paths.push(...(await this.changesAffecting(step, cwd, { id, ownWorkspace, isListed })));
    }
    if (isListed && !isSafeToRedo) {
      const changed = this.external.since(Math.max(call.basis.seen, this.history.acceptedAt(id)), ownWorkspace, id);
      paths.push(...changed.filter((path) => this.external.isWrittenBy(path, id)));
    }
    return { paths: isSafeToRedo ? paths : paths.filter((path) => this.external.isProjectFile(path)), isSafeToRedo };
  }

  /** A coding CLI's reads cannot be repeated, so it is taken to have read each file whose path is in one of its calls. */
  private namedByCli(
    conversation: TranscriptEntry[],
    seen: number,
    { id, ownWorkspace }: { id: string; ownWorkspace: string },
  ): string[] {
    const calls = conversation.flatMap((entry) => (entry.kind === "reply" ? toolCallsOf(entry) : []));
    const changed = this.external.since(Math.max(seen, this.history.acceptedAt(id)), ownWorkspace, id);
    return changed.filter((path) =>
      calls.some(({ input }) => input.includes(relative(this.external.rootOf(ownWorkspace), path))),
    );
  }

  private async changesAffecting(
    step: Step,
    cwd: string,
    { id, ownWorkspace, isListed }: { id: string; ownWorkspace: string; isListed: boolean },
  ): Promise<string[]> {
    const { external } = this;
    const { kind, seen, change, workspace = ownWorkspace } = step.effect;
    const accepted = this.history.acceptedAt(id);
    const from = Math.max(seen, accepted);
    if (change) {
      const path = join(external.rootOf(workspace), change.path);
      if (!external.isChangedByOthers(path, from, workspace)) return [];
      return (await isReverted(this.run.folder.changes.sourceOf(workspace), change)) ? [path] : [];
    }
    // If commands have run, an unrecorded difference is in a file that git ignores, and those commands may have caused
    // it.
    const needsRecord = (this.isAtEnd && !isListed) || accepted > seen || external.isCompleteSince(seen, ownWorkspace);
    if (kind !== "read" || (needsRecord && !external.hasAnySince(from, ownWorkspace))) return [];
    const differing = await this.reads.differences(step, cwd);
    return differing.filter((path) => external.isChangedByOthers(path, from, ownWorkspace) ?? !needsRecord);
  }
}

/** The change log must be up to date. */
export async function findExternalEdits(run: Run, scope: Scope): Promise<OutdatedCall[]> {
  const calls = callsOf(run.folder, scope.events, scope.firstPass);
  const checker = new ExternalEditCheck(run, calls, scope);
  const tail = tailOf(calls, run.folder.changes.read());
  return (await pLimit(MAX_CONCURRENT_CHECKS).map(calls, (call) => checker.check(call, tail.get(call) ?? []))).flat();
}
