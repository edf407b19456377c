import { listRuns, readDetails } from "../../client/inspect.js";
import { parseArgs, readArgsFile } from "../../client/project.js";
import { type ResumeOptions, resumeRun } from "../../client/runs/resume.js";
import type { Run } from "../../client/runs/run.js";
import { type StartOptions, startRun } from "../../client/runs/start.js";
import { listInbox } from "../../client/steer.js";
import { UsageError } from "../../protocol/errors.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { EXIT_CODES } from "../../protocol/runs/status.js";
import { InlineInbox } from "../inline-inbox.js";
import { print, printJson, printResult, say, showNotice } from "../terminal.js";
import { inboxLines } from "../views/inbox.js";
import { ProgressLines } from "../views/progress-lines.js";
import { REHEARSAL_NOTE, summaryLines } from "../views/summary.js";

interface OutputFlags {
  json?: boolean;
  detach?: boolean;
}

export type ResumeFlags = ResumeOptions & OutputFlags & { all?: boolean };
export type RunFlags = Omit<StartOptions, "args"> & OutputFlags & { args?: string; argsFile?: string };

/** Ctrl-C pauses the runs. The order is on disk at once, so a second Ctrl-C need not wait for it to be carried out. */
function pauseOnInterrupt(runs: Run[]): void {
  process.once("SIGINT", () => {
    say("Pausing. Finished work is kept.");
    process.once("SIGINT", () => process.exit(EXIT_CODES.paused));
    for (const run of runs) void run.pause();
  });
}

/** Shows what happens to the run from the time `since` on, and whatever still waits for a person from before. */
async function watch(run: Run, since: number): Promise<void> {
  const lines = new ProgressLines();
  const { inbox, tasks } = lines.progress;
  const inline = new InlineInbox();
  const shown = new Set<string>();
  const waiting = new Set(listInbox(process.cwd(), run.id).map(({ id }) => id));
  for await (const event of run.events()) {
    const line = lines.lineFor(event);
    if (line !== undefined && event.at >= since) say(line);
    if (event.type === "inbox" && !shown.has(event.item.id) && (event.at >= since || waiting.has(event.item.id))) {
      shown.add(event.item.id);
      say(...inboxLines(event.item, tasks.get(event.item.task)?.label ?? ""));
    }
    inline.update([...inbox.values()].filter(({ id }) => shown.has(id)));
  }
  inline.close();
}

/** Follows the run to its end or its pause, unless it is to be detached. */
async function attend(run: Run, since: number, { detach }: OutputFlags): Promise<RunReport> {
  const { model, rehearsal } = readDetails(process.cwd(), run.id);
  say(rehearsal ? `Run ${run.id}. ${REHEARSAL_NOTE}` : `Run ${run.id}${model ? `, on ${model}` : ""}`);
  if (detach) say(`It goes on in the background. To follow it: stepflow resume ${run.id}`);
  else await watch(run, since);
  return run.report();
}

function conclude(report: RunReport, { json, detach }: OutputFlags): void {
  if (!json && detach) print(report.runId);
  if (detach) return;
  if (!json && report.value !== null) printResult(report.value);
  say(...summaryLines(report, readDetails(process.cwd(), report.runId)));
  process.exitCode ||= EXIT_CODES[report.status];
}

async function attendOne(run: Run, since: number, flags: OutputFlags): Promise<void> {
  pauseOnInterrupt([run]);
  const report = await attend(run, since, flags);
  if (flags.json) printJson(report);
  conclude(report, flags);
}

export async function run(script: string, { args: text, argsFile, ...flags }: RunFlags): Promise<void> {
  const args =
    argsFile !== undefined
      ? readArgsFile(process.cwd(), argsFile, showNotice)
      : text === undefined
        ? undefined
        : parseArgs(text, showNotice);
  await attendOne(await startRun(script, { ...flags, args, onNotice: showNotice }), 0, flags);
}

/** The runs all go on at once, and are shown one after the other. */
async function resumeAll(since: number, flags: ResumeFlags): Promise<void> {
  const runs: Run[] = [];
  for (const { runId, status } of listRuns(process.cwd()).runs.toReversed()) {
    if (status === "interrupted") runs.push(await resumeRun(runId, { ...flags, onNotice: showNotice }));
  }
  if (runs.length === 0) say("No run of this project is interrupted.");
  pauseOnInterrupt(runs);
  const reports: RunReport[] = [];
  for (const run of runs) {
    const report = await attend(run, since, flags);
    reports.push(report);
    conclude(report, flags);
  }
  if (flags.json) printJson(reports);
}

export async function resume(reference: string | undefined, flags: ResumeFlags): Promise<void> {
  const since = Date.now();
  if ((reference === undefined) === !flags.all)
    throw new UsageError("Name one run, such as `last`, or give --all for every interrupted one.");
  if (reference === undefined) await resumeAll(since, flags);
  else await attendOne(await resumeRun(reference, { ...flags, onNotice: showNotice }), since, flags);
}
