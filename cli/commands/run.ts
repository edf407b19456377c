import { readDetails } from "../../client/inspect.js";
import type { RunOptions } from "../../client/options.js";
import { parseArgs, readArgsFile } from "../../client/project.js";
import { resumeRun } from "../../client/resume.js";
import type { Run } from "../../client/run.js";
import { type StartOptions, startRun } from "../../client/start.js";
import { EXIT_CODES } from "../../protocol/status.js";
import { print, printJson, printResult, say, showNotice } from "../terminal.js";
import { ProgressLines } from "../views/progress-lines.js";
import { REHEARSAL_NOTE, summaryLines } from "../views/summary.js";

interface OutputFlags {
  json?: boolean;
  detach?: boolean;
}

export type ResumeFlags = RunOptions & OutputFlags;
export type RunFlags = Omit<StartOptions, "args"> & OutputFlags & { args?: string; argsFile?: string };

/** Shows what happens to the run from the time `since` on. */
async function watch(run: Run, since: number): Promise<void> {
  let stopping: Promise<unknown> | undefined;
  process.on("SIGINT", () => {
    if (!stopping) say("Stopping. Finished work is kept.");
    stopping ??= run.stop();
  });
  const lines = new ProgressLines();
  for await (const event of run.events()) {
    const line = lines.lineFor(event);
    if (line !== undefined && event.at >= since) say(line);
  }
  await stopping;
}

async function attend(run: Run, since: number, { json, detach }: OutputFlags): Promise<void> {
  const { model, rehearsal } = readDetails(process.cwd(), run.id);
  say(rehearsal ? `Run ${run.id}. ${REHEARSAL_NOTE}` : `Run ${run.id}${model ? `, on ${model}` : ""}`);
  if (detach) {
    say(`It goes on in the background. To follow it: stepflow resume ${run.id}`);
    if (json) printJson(run.report());
    else print(run.id);
    return;
  }
  await watch(run, since);
  const report = run.report();
  if (json) printJson(report);
  else if (report.value !== null) printResult(report.value);
  say(...summaryLines(report, readDetails(process.cwd(), run.id)));
  process.exitCode = EXIT_CODES[report.status];
}

export async function run(script: string, { args: text, argsFile, ...flags }: RunFlags): Promise<void> {
  const args =
    argsFile !== undefined ? readArgsFile(process.cwd(), argsFile) : text === undefined ? undefined : parseArgs(text);
  await attend(await startRun(script, { ...flags, args, onNotice: showNotice }), 0, flags);
}

export async function resume(reference: string, flags: ResumeFlags): Promise<void> {
  const since = Date.now();
  await attend(await resumeRun(reference, { ...flags, onNotice: showNotice }), since, flags);
}
