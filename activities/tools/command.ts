import * as z from "zod";
import { outputFrom, outputTail } from "../../project/job-output.js";
import type { JobFolder } from "../../project/jobs.js";
import { commandEnvironment, type JobEnd, runToEnd } from "../jobs/launch.js";
import { realPath } from "../permissions/real-path.js";
import { logVariables, nameLog } from "../reuse/log-variables.js";
import { recordJob } from "../tasks/changes.js";
import { defineTool, limit, pathParameter, requireKind, type ToolContext } from "./tool.js";

function describeEnd(end: JobEnd, timeoutMs: number): string {
  if (end.kind === "exited") return `Exit code: ${end.exitCode}`;
  if (end.kind === "stopped") return "The command was stopped by a person. Check what it did before you run it again.";
  return end.kind === "timed-out"
    ? `The command was killed after ${timeoutMs} ms. Raise timeout_ms if it needs longer.`
    : "The command was lost: its process is gone and left no exit code. Check what it did before you run it again.";
}

/** Keeps both ends of long output: a compiler's first error is at the start, and a test runner's summary at the end. */
async function headAndTail(context: ToolContext, job: JobFolder, maxChars: number): Promise<string> {
  const ending = await outputTail(job, maxChars);
  if (!ending.isTruncated) return ending.tail;
  const { text: head } = await outputFrom(job, 0, Math.floor(maxChars / 3));
  const { tail } = await outputTail(job, maxChars - head.length);
  return `${head}\n[The middle is cut, to leave ${maxChars} characters. All of it is in ${nameLog(context, job.outputPath)}]\n${tail}`;
}

export const runCommand = defineTool({
  description: "Runs a bash command with no input, and gives its exit code and output. Long output loses its middle.",
  parameters: z.object({
    command: z.string().min(1),
    cwd: pathParameter.optional(),
    timeout_ms: limit(120_000, 3_600_000, "When to kill it."),
    max_output_chars: limit(24_000, 120_000, "How much output to show."),
  }),
  aliases: { timeout: "timeout_ms" },
  describe: ({ command, cwd }) => `run${cwd === undefined ? "" : ` in ${cwd}`}: ${command}`,
  async run({ command, cwd = ".", timeout_ms: timeoutMs, max_output_chars: maxChars }, context) {
    const { run, guard } = context;
    const job = run.folder.job(context.task.id, context.position);
    const directory = realPath(guard.workspace, cwd);
    if (job.state().kind === "new") {
      guard.checkCommand(command, directory, context.role);
      requireKind(directory, cwd, "directory");
    }
    const variables = { ...context.workspace.env, ...logVariables(context) };
    const launch = { command, cwd: directory, timeoutMs, ...commandEnvironment(run.setup, variables) };
    const end = await recordJob(context, job, () => runToEnd(job, launch, context.control));
    return `${describeEnd(end, timeoutMs)}\n${await headAndTail(context, job, maxChars)}`;
  },
});
