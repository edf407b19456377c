// Decides whether a task that has run before continues, rewinds or starts over when files have changed since.
import { join, relative } from "node:path";
import { isReverted } from "../../project/changes/reapply.js";
import { killJobs } from "../../project/jobs.js";
import { isInside } from "../../project/paths.js";
import { readProgress } from "../../project/records/report.js";
import { someOf } from "../../protocol/text.js";
import { ANY_FILE, type Basis, type ChangeSet, callOf } from "../../protocol/work/changes.js";
import { isOpening, seenBy, type TranscriptEntry } from "../../protocol/work/transcript.js";
import { basisOf, workspaceKey } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { prepareWorkspace } from "../tasks/workspace.js";
import { ReadRepeater, type Step, toolSteps } from "./reads.js";
import { rewind } from "./rewind.js";

/**
 * The real paths that earlier calls have changed since this task last ran. A workspace's root means any of its files.
 */
function changedByRun(context: TaskContext): string[] {
  const { run, task, transcript } = context;
  const { changes } = run.folder;
  const history = changes.read();
  const accepted = history.accepted.get(task.id);
  const excused = accepted?.pass === run.writer.pass ? accepted.redone : [];
  const unseen = new Set(task.unseen?.filter((id) => !excused.includes(id)));
  const from = Math.max(seenBy(transcript.entries), history.acceptedAt(task.id));
  const isUnseen = ({ by }: ChangeSet): boolean => by.some((author) => unseen.has(callOf(author.task)));
  return (basisOf(context)?.workspaces ?? []).flatMap((workspace) =>
    history.changedSince(from, workspace, task.id, isUnseen).map((path) => join(changes.rootOf(workspace), path)),
  );
}

/** The files that were changed outside the run, unless the task has been checked or restarted since. */
function changedByOthers({ task: { outdated }, transcript }: TaskContext): string[] {
  const last = transcript.entries.findLast((entry) => isOpening(entry) || entry.kind === "checked");
  return outdated && last && "pass" in last && last.pass < outdated.pass ? outdated.files : [];
}

interface Causes {
  root: string;
  byRun: string[];
  byOthers: string[];
}

/** The changed files that could make the step turn out differently. Empty if the step is still valid. */
async function invalidatingFiles(
  context: TaskContext,
  step: Step,
  causes: Causes,
  reads: ReadRepeater,
): Promise<string[]> {
  const { root, byRun, byOthers } = causes;
  const { kind, target = "", change } = step.effect;
  const isByRun = (path: string): boolean =>
    byRun.some((changed) => isInside(changed, path) || isInside(path, changed));
  if (kind === "other") return [...byRun, ...byOthers];
  if (kind === "read") {
    const differing = await reads.differences(step, context.workspace.cwd);
    return differing.filter((path) => byOthers.includes(path) || isByRun(path));
  }
  const path = join(root, target);
  if (isByRun(path)) return [path];
  if (!byOthers.includes(path)) return [];
  // A person's later changes to the file do not invalidate the agent's edit, unless they reverted it.
  const source = context.run.folder.changes.sourceOf(step.effect.workspace ?? workspaceKey(context.workspace));
  return !change || (await isReverted(source, change)) ? [path] : [];
}

/** The first reply that may no longer be valid, and the files that are the cause. */
async function firstStaleReply(
  context: TaskContext,
  causes: Causes,
): Promise<{ reply: TranscriptEntry; paths: string[] } | undefined> {
  const { run, task, transcript } = context;
  const reads = new ReadRepeater(run);
  for (const step of toolSteps(transcript.conversation)) {
    context.control.progress();
    const paths = await invalidatingFiles(context, step, causes, reads);
    if (paths.length > 0) return { reply: step.reply, paths };
  }
  const pending = transcript.nextToolCall();
  const reply = transcript.steps.findLast(({ kind }) => kind === "reply");
  const isRunning = pending && run.folder.job(task.id, pending.position).state().kind !== "new";
  return reply && isRunning ? { reply, paths: [...causes.byRun, ...causes.byOthers] } : undefined;
}

/**
 * False for a job, and for an agent whose steps cannot be checked: a coding CLI, or an agent recorded in record format
 * 1. Those start over.
 */
function canRewind({ transcript: { conversation } }: TaskContext): boolean {
  const [opening] = conversation;
  return opening?.kind === "start" && opening.basis !== undefined && !conversation.some(({ kind }) => kind === "turn");
}

type Verdict = { kind: "go on" | "start over" } | { kind: "stays stale"; missed: Basis["missed"] };

/** Rewinds an agent to its first step that the changed files affect, if there is one. It is safe to repeat. */
export async function recheck(context: TaskContext): Promise<Verdict> {
  const { run, task, transcript, workspace } = context;
  const { changes } = run.folder;
  const seen = changes.read().position;
  const [byRun, byOthers] = [changedByRun(context), changedByOthers(context)];
  if (byRun.length + byOthers.length === 0) return { kind: "go on" };
  // Earlier calls may have been redone because of the same edit that made this task stale. That must not repeat this
  // task's side effects.
  run.staleTasks ??= new Set(readProgress(run.folder).stale.map((stale) => stale.task));
  if (run.staleTasks.has(task.id)) {
    const files = byRun.map((path) => relative(changes.rootOf(workspaceKey(workspace)), path) || ANY_FILE);
    return { kind: "stays stale", missed: { files, position: seen } };
  }
  // If the worktree cannot be created, its files show as changed here, and the task fails later with the cause.
  if (canRewind(context)) await prepareWorkspace(context).catch(() => undefined);
  const root = changes.rootOf(workspaceKey(workspace));
  const causes = { root, byRun, byOthers: byOthers.map((path) => join(root, path)) };
  const redoFrom = canRewind(context) ? await firstStaleReply(context, causes) : { paths: byRun };
  const files = (redoFrom?.paths ?? []).map((path) => relative(root, path) || ANY_FILE);
  if (redoFrom && byRun.length > 0) {
    const what = files.includes(ANY_FILE) || files.some((file) => file.startsWith("..")) ? "files" : someOf(files);
    await run.writer.warn(`"${task.options.label}" runs again, because a call before it has changed ${what}.`);
  }
  if (redoFrom && !("reply" in redoFrom)) return { kind: "start over" };
  if (redoFrom) {
    await killJobs(run.folder.jobs(task.id));
    await rewind(context, redoFrom.reply, files);
  }
  await transcript.add({ kind: "checked", pass: run.writer.pass, seen });
  return { kind: "go on" };
}
