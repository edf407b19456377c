// Finds the calls whose results are no longer true because someone else has changed files.
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { ForeignChanges } from "../../project/changes/foreign.js";
import type { ChangeHistory } from "../../project/changes/history.js";
import { isTakenOut } from "../../project/changes/reapply.js";
import { callsOf, type MadeCall, tailOf } from "../../project/records/tail.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import type { JobResult } from "../../protocol/work/calls.js";
import { ANY_FILE, CHECKOUT, callOf } from "../../protocol/work/changes.js";
import { isOpening, stepsOf, type TranscriptEntry, toolCallsOf } from "../../protocol/work/transcript.js";
import type { RunContext } from "../run-context.js";
import { ReadRepeater, type Step, toolSteps } from "./reads.js";

const CALLS_AT_ONCE = 8;

export interface Finding {
  call: MadeCall;
  /** Relative to the root of its workspace. */
  files: string[];
  /** It has no side effects, it has failed, or it has `rerun: true`. */
  isSafeToRedo: boolean;
}

type Verdict = Pick<Finding, "isSafeToRedo"> & { paths: string[] };

interface Scope {
  events: readonly RunEvent[];
  /** The calls of earlier passes are no longer part of the run. */
  firstPass: number;
  /** Repeats reads only where a change is on record, and counts only the project's own files. */
  isAtEnd: boolean;
}

type Run = Pick<RunContext, "folder" | "setup" | "relocate">;

class Check {
  private readonly run: Run;
  private readonly isAtEnd: boolean;
  private readonly history: ChangeHistory;
  private readonly foreign: ForeignChanges;
  private readonly reads: ReadRepeater;
  /** A call that was stale stays in the tail, since the run has not acted on a true result of it. */
  private readonly listed: Map<string, string[]>;
  /** The calls that have, by themselves, edited a file or changed a tracked one. */
  private readonly writers = new Set<string>();

  constructor(run: Run, calls: MadeCall[], { events, isAtEnd }: Scope) {
    this.run = run;
    this.isAtEnd = isAtEnd;
    this.history = run.folder.changes.read();
    this.foreign = new ForeignChanges(run.folder.changes, new Set(calls.map(({ id }) => id)));
    this.reads = new ReadRepeater(run);
    this.listed = new Map(RunProgress.of(events).stale.map(({ task, files }) => [task, files]));
    for (const { by, files, isEdit } of this.history.sets) {
      const [author] = by;
      if (author && by.length === 1 && (isEdit || files.some(({ isTracked }) => isTracked)))
        this.writers.add(callOf(author.task));
    }
  }

  async judge(call: MadeCall, tail: string[]): Promise<Finding[]> {
    const [home = ""] = call.basis.workspaces;
    const listed = this.listed.get(call.id);
    const { workspaces } = call.basis;
    const root = this.foreign.rootOf(home);
    // A worktree that is gone cannot show that a stale result is true again.
    if (!existsSync(root)) return listed ? [{ call, files: listed, isSafeToRedo: false }] : [];
    const checked = await this.judgeInTail(call, listed ? workspaces : tail, listed !== undefined);
    const verdict = checked?.paths.length ? checked : this.judgeInHistory(call);
    const shown = (path: string): string => {
      const owner = workspaces.map((one) => this.foreign.rootOf(one)).find((one) => `${path}/`.startsWith(`${one}/`));
      return relative(call.kind === "agent" ? root : (owner ?? root), path) || ANY_FILE;
    };
    const { missed } = call.basis;
    const fromRun = missed && missed.position > this.history.acceptedAt(call.id) ? missed.files : [];
    const files = [...new Set([...(verdict?.paths.map(shown) ?? []), ...fromRun])].sort();
    return files.length > 0
      ? [{ call, files, isSafeToRedo: fromRun.length === 0 && verdict?.isSafeToRedo === true }]
      : [];
  }

  private async judgeInTail(call: MadeCall, workspaces: string[], isListed: boolean): Promise<Verdict | undefined> {
    const [home = ""] = call.basis.workspaces;
    if (workspaces.length === 0) return undefined;
    return call.kind === "agent" ? this.judgeAgent(call, home, isListed) : this.judgeJob(call, workspaces, isListed);
  }

  /**
   * History stands through any edit but one that takes the run's work back. A job that passed on that work is then
   * stale. So is an agent in a worktree of whose work nothing is left, since its merge would be empty.
   */
  private judgeInHistory(call: MadeCall): Verdict | undefined {
    const { id, kind, basis, outcome } = call;
    const { foreign, history } = this;
    const gone = basis.workspaces.filter((workspace) => foreign.takenBack(workspace).length > 0);
    if (gone.length === 0 || outcome?.kind !== "completed") return undefined;
    const from = Math.max(basis.seen, history.acceptedAt(id));
    const paths = gone.flatMap((workspace) => {
      const changed = new Set(foreign.since(from, workspace, id));
      const isEmptied = kind === "agent" && workspace !== CHECKOUT && foreign.isAllTakenBack(id, workspace);
      const hasPassed = kind === "job" && this.exitCodeOf(call) === 0;
      const mattersTo = (path: string): boolean =>
        hasPassed ? foreign.isWrittenByAnotherCall(path, id) : isEmptied && foreign.isWrittenBy(path, id);
      return foreign.takenBack(workspace).filter((path) => changed.has(path) && mattersTo(path));
    });
    return { paths, isSafeToRedo: basis.rerun === true };
  }

  /** A worktree's diff or merge counts as a job that is safe to launch again. */
  private judgeJob(call: MadeCall, workspaces: string[], isListed: boolean): Verdict | undefined {
    const { id, kind, basis, outcome } = call;
    const hasFailed = kind === "job" && ![0, undefined].includes(this.exitCodeOf(call) ?? undefined);
    if (outcome?.kind === "failed" || (kind === "job" && outcome && !hasFailed && !isListed && this.writers.has(id)))
      return undefined;
    const isSafeToRedo = kind !== "job" || hasFailed || basis.rerun === true;
    const began = kind === "job" ? this.history.began.get(id) : basis.seen;
    const from = Math.max(began ?? Infinity, this.history.acceptedAt(id));
    const changed = workspaces.flatMap((workspace) => this.foreign.since(from, workspace, id));
    if (isSafeToRedo && kind === "job" && !this.isAtEnd) return { paths: changed, isSafeToRedo };
    // A job that left files of its own, such as a test report, is the run's last write, but still speaks of the others'.
    const isNarrow = !isSafeToRedo && outcome && !isListed && this.history.wrote.has(id);
    const counts = (path: string): boolean =>
      isNarrow ? this.foreign.isWrittenByAnotherCall(path, id) : this.foreign.isProjectFile(path);
    return { paths: changed.filter(counts), isSafeToRedo };
  }

  private exitCodeOf({ id, outcome }: MadeCall): number | null {
    if (outcome) return outcome.kind === "completed" ? (JSON.parse(outcome.json) as JobResult).exitCode : null;
    const { folder } = this.run;
    const state = folder.job(id, folder.transcript(id).findLastIndex(isOpening)).state();
    return state.kind === "exited" ? state.exitCode : null;
  }

  private async judgeAgent(call: MadeCall, home: string, isListed: boolean): Promise<Verdict | undefined> {
    const { id, outcome, subagents } = call;
    if (outcome?.kind === "completed" && !isListed && this.writers.has(id)) return undefined;
    if (this.isAtEnd && !isListed && !this.foreign.hasAnySince(0, home)) return undefined;
    const paths: string[] = [];
    let isSafeToRedo = outcome !== undefined || !this.history.began.has(id);
    for (const task of [id, ...subagents]) {
      const all = stepsOf(this.run.folder.transcript(task));
      const conversation = all.slice(Math.max(0, all.findLastIndex(isOpening)));
      const [start] = conversation;
      if (start?.kind !== "start" || !start.basis) continue;
      const cwd = join(this.foreign.rootOf(home), start.cwd ?? "");
      const steps = toolSteps(conversation);
      const isCli = conversation.some(({ kind }) => kind === "turn");
      if (isCli || task !== id || steps.some(({ effect }) => effect.kind === "other")) isSafeToRedo = false;
      if (isCli) paths.push(...this.namedByCli(conversation, start.basis.seen, { id, home }));
      for (const step of steps) paths.push(...(await this.changedUnder(step, cwd, { id, home, isListed })));
    }
    if (isListed && !isSafeToRedo) {
      const changed = this.foreign.since(Math.max(call.basis.seen, this.history.acceptedAt(id)), home, id);
      paths.push(...changed.filter((path) => this.foreign.isWrittenBy(path, id)));
    }
    return { paths: isSafeToRedo ? paths : paths.filter((path) => this.foreign.isProjectFile(path)), isSafeToRedo };
  }

  /** A coding CLI's reads cannot be repeated, so it is taken to have read each file whose path is in one of its calls. */
  private namedByCli(
    conversation: TranscriptEntry[],
    seen: number,
    { id, home }: { id: string; home: string },
  ): string[] {
    const calls = conversation.flatMap((entry) => (entry.kind === "reply" ? toolCallsOf(entry) : []));
    const changed = this.foreign.since(Math.max(seen, this.history.acceptedAt(id)), home, id);
    return changed.filter((path) =>
      calls.some(({ input }) => input.includes(relative(this.foreign.rootOf(home), path))),
    );
  }

  private async changedUnder(
    step: Step,
    cwd: string,
    { id, home, isListed }: { id: string; home: string; isListed: boolean },
  ): Promise<string[]> {
    const { foreign } = this;
    const { kind, seen, change, workspace = home } = step.effect;
    const accepted = this.history.acceptedAt(id);
    const from = Math.max(seen, accepted);
    if (change) {
      const path = join(foreign.rootOf(workspace), change.path);
      if (!foreign.isChangedByOthers(path, from, workspace)) return [];
      return (await isTakenOut(this.run.folder.changes.sourceOf(workspace), change)) ? [path] : [];
    }
    // Where commands have run, a difference that is not on record is in a file that git ignores, and may be their doing.
    const needsRecord = (this.isAtEnd && !isListed) || accepted > seen || foreign.isCompleteSince(seen, home);
    if (kind !== "read" || (needsRecord && !foreign.hasAnySince(from, home))) return [];
    const differing = await this.reads.differences(step, cwd);
    return differing.filter((path) => foreign.isChangedByOthers(path, from, home) ?? !needsRecord);
  }
}

/** The change log must be up to date. */
export async function findOutsideEdits(run: Run, scope: Scope): Promise<Finding[]> {
  const calls = callsOf(run.folder, scope.events, scope.firstPass);
  const check = new Check(run, calls, scope);
  const tail = tailOf(calls, run.folder.changes.read());
  const findings: Finding[] = [];
  for (let at = 0; at < calls.length; at += CALLS_AT_ONCE) {
    const some = calls.slice(at, at + CALLS_AT_ONCE).map((call) => check.judge(call, tail.get(call) ?? []));
    findings.push(...(await Promise.all(some)).flat());
  }
  return findings;
}
