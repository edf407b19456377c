import { putTestsBack } from "../../project/checks/check-record.js";
import { killJobs } from "../../project/jobs.js";
import { relocated } from "../../project/records/places.js";
import { pluginVariables, withVariables } from "../../protocol/setup/plugins.js";
import { isFinal, type Outcome } from "../../protocol/work/calls.js";
import type { Task, TaskResult } from "../../protocol/work/tasks.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { tokensOf } from "../../protocol/work/usage.js";
import type { RunContext } from "../run-context.js";
import { recheck } from "../staleness/recheck.js";
import { basisOf } from "./changes.js";
import type { OutcomeWithoutUsage, TaskContext } from "./context.js";
import { failUnlessTransient } from "./errors.js";
import { Suspension } from "./task-control.js";
import { Transcript } from "./transcript.js";
import { finishWorkspace, workspaceOf } from "./workspace.js";

export async function killCommands({ folder, writer }: RunContext, task: string): Promise<void> {
  const jobs = folder.jobs(task);
  await killJobs(jobs);
  await putTestsBack(writer, jobs);
}

/** Runs or continues a task, and records its outcome. A task that has already ended returns its recorded outcome. */
export async function runTask<C extends Task["call"]>(
  given: Pick<TaskContext<C>, "run" | "task" | "control">,
  work: (context: TaskContext<C>) => Promise<OutcomeWithoutUsage>,
): Promise<TaskResult> {
  const { run } = given;
  const { pass } = run.writer;
  const transcript = new Transcript(run.folder.transcriptPath(given.task.id), given.control, run.keyMask);
  const inPlugin =
    run.scriptPlugin && ((text: string): string => withVariables(text, pluginVariables(run.scriptPlugin)));
  const task = { ...given.task, call: relocated(relocated(given.task.call, run.relocate), inPlugin) };
  const context = { ...given, task, transcript, workspace: workspaceOf(run, task) };
  given.control.describe = () => ({ doing: transcript.doing, tokens: tokensOf(usageOf(transcript.entries)) });
  try {
    const needsCheck = task.unseen !== undefined || task.outdated !== undefined;
    const verdict = needsCheck && transcript.hasBegun(task.notBefore) ? await recheck(context) : undefined;
    if (verdict?.kind === "start over") task.notBefore = pass;
    const { last } = transcript;
    if (last?.kind === "end" && last.followUp === task.followUp?.id) {
      if (last.pass === pass) return last.outcome;
      if (isFinal(last.outcome) && transcript.hasBegun(task.notBefore)) {
        if (!needsCheck) return last.outcome;
        const { basis: old } = last.outcome;
        const basis = verdict?.kind === "stays stale" ? old && { ...old, missed: verdict.missed } : basisOf(context);
        return { ...last.outcome, basis, isReused: true };
      }
    }
    const finish = async (): Promise<OutcomeWithoutUsage> => {
      const result = await work(context);
      await finishWorkspace(run, task, context.workspace);
      return result;
    };
    const conclusion = await finish().catch(async (error: unknown): Promise<OutcomeWithoutUsage> => {
      given.control.signal.throwIfAborted();
      const failure = failUnlessTransient(error);
      await killCommands(run, task.id);
      return failure;
    });
    const outcome: Outcome = {
      ...run.keyMask.json(conclusion),
      usage: usageOf(transcript.entries),
      basis: basisOf(context),
    };
    await transcript.add({ kind: "end", pass, outcome, followUp: task.followUp?.id });
    return outcome;
  } catch (error) {
    const { signal } = given.control;
    const cause: unknown = signal.aborted ? signal.reason : error;
    if (!(cause instanceof Suspension)) throw error;
    return { kind: "suspended", wait: cause.wait, usage: usageOf(transcript.entries) };
  } finally {
    await transcript.close();
  }
}
