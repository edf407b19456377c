import * as z from "zod";
import { outputFrom, outputTail } from "../../project/job-output.js";
import type { JobFolder } from "../../project/jobs.js";
import { realPath } from "../../project/system/real-path.js";
import { pluginVariables } from "../../protocol/setup/plugins.js";
import { runConfined } from "../jobs/confined.js";
import type { JobEnd } from "../jobs/launch.js";
import { logVariables, nameLog } from "../reuse/log-variables.js";
import { pluginOf } from "../run-context.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { defineTool, limit, pathParameter, requireKind, type ToolContext } from "./tool.js";

/** The role `explore` promises to change nothing, so without a sandbox it may run only these. */
const READING_COMMANDS = [
  ..."cd pwd ls cat head tail wc grep rg diff stat file du sort uniq cut tr echo which jq".split(" "),
  ..."log show diff status blame grep ls-files ls-tree rev-parse rev-list merge-base shortlog describe"
    .split(" ")
    .map((name) => `git ${name}`),
].map((command) => `${command} *`);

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
    const { run, guard, role } = context;
    const job = run.folder.job(context.task.id, context.position);
    const directory = realPath(guard.workspace, cwd);
    if (job.state().kind === "new") {
      const isUnconfinedExplorer =
        role.source === "built-in" && role.name === "explore" && !(await new Sandbox(run, guard.limits).program());
      guard.checkCommand(command, directory, isUnconfinedExplorer ? { ...role, onlyCommands: READING_COMMANDS } : role);
      requireKind(directory, cwd, "directory");
    }
    const variables = { ...pluginVariables(pluginOf(run, role)), ...logVariables(context) };
    const launch = { command, cwd: directory, timeoutMs, limits: guard.limits, variables };
    const { end, note } = await runConfined(context, job, launch);
    const output = [note, describeEnd(end, timeoutMs), await headAndTail(context, job, maxChars)];
    context.details.hasFailed = end.kind !== "exited" || end.exitCode !== 0;
    return output.filter((part) => part !== undefined).join("\n");
  },
});
