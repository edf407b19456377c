// Helper processes are MCP servers and coding CLIs. A worker talks to them over standard streams, and they end with it.
import { openSync } from "node:fs";
import { argvOf, type ProgramSettings } from "../../project/config/programs.js";
import { outputTail } from "../../project/job-output.js";
import { JOB_VARIABLE, type JobFolder, killJobs } from "../../project/jobs.js";
import { PRIVATE_FILE } from "../../project/system/files.js";
import { makePrivateFolder } from "../../project/system/folders.js";
import { signalProcess } from "../../project/system/processes.js";
import { headline } from "../../protocol/text.js";
import type { RunContext } from "../run-context.js";
import { commandEnvironment } from "./launch.js";

const STDERR_TAIL_CHARS = 400;

interface HelperLaunch {
  command: string;
  args: string[];
  env: Record<string, string>;
  /** The file descriptor of the helper's log, which the caller must close. */
  stderr: number;
}

/**
 * Kills any earlier helper of this job, and returns how to launch a new one. The new process is marked as the job's, so
 * it is killed along with the run's commands.
 */
export async function prepareHelper(
  job: JobFolder,
  run: RunContext,
  settings: ProgramSettings,
  workspaceEnv?: NodeJS.ProcessEnv,
): Promise<HelperLaunch> {
  await killJobs([job]);
  makePrivateFolder(job.path);
  const passed = Object.fromEntries((settings.env_vars ?? []).map((name) => [name, process.env[name]]));
  // A CLI may have stepflow as its own MCP server, and a run that an agent started there would be under no budget.
  const markers = { STEP_DISABLE_WORKFLOW: "1", [JOB_VARIABLE]: job.path };
  const { env } = commandEnvironment(run, { ...passed, ...workspaceEnv, ...settings.env, ...markers });
  const [command = "", ...args] = argvOf(settings);
  return { command, args, env: env as Record<string, string>, stderr: openSync(job.outputPath, "w", PRIVATE_FILE) };
}

const runningPids = new Set<number>();
process.on("exit", () => {
  for (const pid of runningPids) signalProcess(pid, "SIGTERM");
});

/**
 * Terminates the process when the worker exits, since not every helper exits when its input closes. Call the returned
 * function once the process has exited.
 */
export function endWithWorker(pid: number): () => void {
  runningPids.add(pid);
  return () => runningPids.delete(pid);
}

/** The end of the helper's standard error, as a sentence to append to an error message. */
export async function stderrTail(job: JobFolder): Promise<string> {
  const { tail } = await outputTail(job, STDERR_TAIL_CHARS);
  return tail.trim() === "" ? "" : ` Its last words: ${headline(tail, STDERR_TAIL_CHARS)}`;
}
