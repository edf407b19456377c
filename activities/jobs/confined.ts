import type { JobFolder } from "../../project/jobs.js";
import { pluginVariables } from "../../protocol/setup/plugins.js";
import { someOf } from "../../protocol/text.js";
import { recordRefusal } from "../permissions/approval.js";
import type { FileLimits } from "../permissions/file-limits.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { isBackgroundJob, recordCall, recordJob, workspaceKeys } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { type Command, commandEnvironment, type JobEnd, runToEnd } from "./launch.js";

interface TaskCommand extends Pick<Command, "command" | "cwd" | "givenEnv" | "timeoutMs"> {
  limits: FileLimits;
  /** Variables that stepflow sets. */
  variables?: Record<string, string>;
  whileRunning?: () => Promise<void>;
}

export interface CommandResult {
  end: JobEnd;
  /** What the sandbox has refused, to be shown with the output. */
  note?: string;
}

/** Runs or re-attaches to a task's command, within the task's limits, and records what it changes. */
export async function runConfined(context: TaskContext, job: JobFolder, given: TaskCommand): Promise<CommandResult> {
  const { run, workspace, control } = context;
  const { limits, variables, whileRunning, ...command } = given;
  const sandbox = new Sandbox(run, limits);
  const launch: Command = {
    ...command,
    ...commandEnvironment(run, { ...pluginVariables(run.scriptPlugin), ...workspace.env, ...variables }),
    confine: (env) => sandbox.confine(job, env, { isBackground: isBackgroundJob(context) }),
  };
  const end = await recordJob(context, job, () => runToEnd(job, launch, control, whileRunning));
  const asTask = (change: () => Promise<void>): Promise<void> =>
    recordCall(context, workspaceKeys(workspace), change, job.launch()?.date);
  const { note, refused = [] } = await sandbox.settle(job, end, asTask);
  if (refused.length > 0) {
    const reason = `the sandbox discarded its changes to ${someOf(refused.map((path) => limits.nameOf(path)).sort())}.`;
    await recordRefusal(context, context.task.call.kind === "job" ? "job" : "run_command", reason);
  }
  return { end, note };
}
