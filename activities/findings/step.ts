// The job that is one step of a proof.
import { statSync } from "node:fs";
import { sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { killJobs } from "../../project/jobs.js";
import { realPath } from "../../project/system/real-path.js";
import { headline } from "../../protocol/text.js";
import type { JobCall, JobResult, StepJobResult } from "../../protocol/work/calls.js";
import type { OutcomeWithoutUsage, TaskContext } from "../tasks/context.js";
import { failUnlessTransient } from "../tasks/errors.js";

/**
 * Runs the job and discards its worktree. A step that cannot be run leaves its finding unproved, and is no failure of the
 * run. A later pass tries it again.
 */
export async function runProofStep(
  { run, task, transcript, workspace }: TaskContext<JobCall>,
  runJob: () => Promise<OutcomeWithoutUsage>,
): Promise<OutcomeWithoutUsage> {
  const outcome = await runJob().catch(failUnlessTransient);
  const job = run.folder.job(task.id, transcript.openedAt);
  await killJobs([job]);
  await run.worktrees.scratch.remove(task.id);
  const { exitCode = null, output = "" } = JSON.parse(outcome.json ?? "{}") as Partial<JobResult>;
  const error = outcome.kind === "failed" ? outcome.error : undefined;
  const roots = [realPath(sep, workspace.root), workspace.root];
  const result: StepJobResult = {
    exitCode,
    output: roots.reduce(
      (text, root) => text.replaceAll(`${root}/`, "").replaceAll(root, "."),
      stripVTControlCharacters(output),
    ),
    durationMs:
      exitCode === null ? 0 : Math.max(0, Math.round(statSync(job.exitPath).mtimeMs - (job.launch()?.date ?? 0))),
    error: error && headline(error, 500),
  };
  return { kind: "completed", json: JSON.stringify(result), provisional: error === undefined ? undefined : true };
}
