import { killJobs } from "../../project/jobs.js";
import { GitError } from "../../project/workspace/git.js";
import { fingerprint } from "../../project/workspace/snapshot.js";
import { type Completed, type Failed, failedWith, isFinal, type Outcome } from "../../protocol/work/calls.js";
import type { Task, TaskResult } from "../../protocol/work/tasks.js";
import { usageOf } from "../../protocol/work/transcript.js";
import type { RunContext } from "../run-context.js";
import { type Oversight, Suspension } from "./oversight.js";
import { Transcript } from "./transcript.js";
import { finishWorkspace, type Workspace, workspaceOf } from "./workspace.js";

/** One task while a worker has it in hand. */
export interface TaskContext<C extends Task["call"] = Task["call"]> {
  run: RunContext;
  task: Task<C>;
  transcript: Transcript;
  workspace: Workspace;
  oversight: Oversight;
}

export type Conclusion = Omit<Completed, "usage"> | Omit<Failed, "usage">;

export function killCommands({ folder }: RunContext, task: string): Promise<void> {
  return killJobs(folder.jobs(task));
}

function baselineOf({ stint }: Transcript): string | null | undefined {
  return stint.find((entry) => entry.kind === "baseline")?.fingerprint;
}

/** To be called before anything that may change the workspace. No result goes stale in the first pass, or with a task's own worktree. */
export async function noteBaseline({ run, transcript, workspace }: TaskContext): Promise<void> {
  if (run.writer.pass === 1 || workspace.isOwn || baselineOf(transcript) !== undefined) return;
  await transcript.add({ kind: "baseline", fingerprint: await fingerprint(workspace.root) });
}

async function hasChangedFiles({ transcript, workspace }: TaskContext): Promise<boolean> {
  const before = baselineOf(transcript);
  return before !== undefined && (before === null || before !== (await fingerprint(workspace.root)));
}

/** Runs or continues a task, and records its outcome. One that has already ended gives the same outcome, at no cost. */
export async function runTask<C extends Task["call"]>(
  given: Pick<TaskContext<C>, "run" | "task" | "oversight">,
  work: (context: TaskContext<C>) => Promise<Conclusion>,
): Promise<TaskResult> {
  const { run, task } = given;
  const { pass } = run.writer;
  const transcript = new Transcript(run.folder.transcriptPath(task.id), given.oversight);
  const context = { ...given, transcript, workspace: workspaceOf(run, task) };
  try {
    const { last } = transcript;
    if (
      last?.kind === "end" &&
      last.followUp === task.followUp?.id &&
      (last.pass === pass || (isFinal(last.outcome) && transcript.hasBegun(task.notBefore)))
    ) {
      return last.outcome;
    }
    const finish = async (): Promise<Conclusion> => {
      const result = await work(context);
      await finishWorkspace(run, task, context.workspace);
      return result;
    };
    const conclusion = await finish().catch((error: unknown): Conclusion => {
      if (error instanceof GitError) return failedWith("invalid", error.message);
      throw error;
    });
    const changedFiles = (await hasChangedFiles(context)) || undefined;
    const outcome: Outcome = { ...conclusion, usage: usageOf(transcript.entries), changedFiles };
    await transcript.add({ kind: "end", pass, outcome, followUp: task.followUp?.id });
    return outcome;
  } catch (error) {
    const { signal } = given.oversight;
    const cause: unknown = signal.aborted ? signal.reason : error;
    if (!(cause instanceof Suspension)) throw error;
    return { kind: "suspended", wait: cause.wait, usage: usageOf(transcript.entries) };
  } finally {
    await transcript.close();
  }
}
