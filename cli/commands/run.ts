import { listRuns, readDetails, warningsSince } from "../../client/inspect.js";
import { readAnswersFile } from "../../client/runs/answers.js";
import { resumeRun } from "../../client/runs/resume.js";
import { openRun, type Run, waitForCallsInFlight } from "../../client/runs/run.js";
import { startRun } from "../../client/runs/start.js";
import { identify, listSessions } from "../../client/sessions/listing.js";
import { Session } from "../../client/sessions/session.js";
import { UsageError } from "../../protocol/errors.js";
import { exitCodeOf } from "../../protocol/findings/gate.js";
import type { ResumeOptions, StartOptions } from "../../protocol/runs/options.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import type { GivenArgs } from "../../protocol/setup/script-args.js";
import { REHEARSAL_NOTE } from "../../protocol/wording/runs.js";
import { reportToGitHub } from "../github.js";
import { canDrawLive } from "../live/capability.js";
import { type OutputFlags, printOutcome } from "../outcome.js";
import { type ArgsFlags, argsOf } from "../script-args.js";
import { printJson, say, showNotice } from "../terminal.js";
import { Termination } from "../termination.js";
import { summaryLines } from "../views/summary.js";
import { pauseOnInterrupt, watchRun } from "../watch.js";
import { followTurn } from "./session.js";

export type ResumeFlags = Omit<ResumeOptions, "args"> & OutputFlags & ArgsFlags & { all?: boolean };
export type RunFlags = Omit<StartOptions, "args" | "answers"> & OutputFlags & ArgsFlags & { answers?: string };

const RUN_ONLY_FLAGS = {
  failOn: "--fail-on",
  sarif: "--sarif",
  baseline: "--baseline",
  timeout: "--timeout",
  unattended: "--unattended",
};

function toOptions<Flags extends ResumeFlags>({
  json: _json,
  events: _events,
  detach: _detach,
  all: _all,
  args,
  argsFile,
  ...options
}: Flags): Omit<Flags, keyof OutputFlags | keyof ArgsFlags | "all"> & GivenArgs {
  return { ...options, ...argsOf({ args, argsFile }), onNotice: showNotice };
}

/** Shows the run's progress. Returns true if the user detached from the run. */
async function watch(run: Run, since: number, { events }: OutputFlags): Promise<boolean> {
  if (!events && canDrawLive()) return (await import("../live/live.js")).watchLive(run, since);
  await watchRun(run, since, events);
  return false;
}

/** Follows the run until it ends or pauses, unless `--detach` is given. */
async function followRun(run: Run, since: number, flags: OutputFlags): Promise<RunReport> {
  const { model, rehearsal, queue } = readDetails(process.cwd(), run.id);
  say(rehearsal ? `Run ${run.id}. ${REHEARSAL_NOTE}` : `Run ${run.id}${model ? `, on ${model}` : ""}`);
  const isDetached = flags.detach || (await watch(run, since, flags));
  const report = run.report();
  printOutcome(run.id, report, flags);
  if (isDetached) {
    const where = queue === undefined ? "in the background" : `while the queue ${queue} has a worker`;
    say(`It goes on ${where}. To follow it: stepflow attach ${run.id}`);
  } else {
    const printed = report.warnings.length > 0 ? warningsSince(process.cwd(), run.id, since) : [];
    say(...summaryLines(report, readDetails(process.cwd(), run.id), printed));
    process.exitCode ||= exitCodeOf(report);
    reportToGitHub(report);
  }
  return report;
}

/** The runs and sessions all execute concurrently, but their progress is shown one after the other. */
async function followAll(
  work: (Run | Session)[],
  since: number,
  flags: OutputFlags,
): Promise<(RunReport | TurnReport)[]> {
  pauseOnInterrupt(work);
  const reports: (RunReport | TurnReport)[] = [];
  for (const one of work) {
    reports.push(
      await (one instanceof Session ? followTurn(one, one.turns.at(-1), since, flags) : followRun(one, since, flags)),
    );
  }
  return reports;
}

/** In CI, the machine goes away with this command, and a reply that has not reached the records is paid for again. */
async function finishPause(work: (Run | Session)[], termination: Termination, flags: ResumeFlags): Promise<void> {
  if (flags.detach || !(termination.isRequested || flags.timeout !== undefined)) return;
  await Promise.all(work.map(({ id }) => waitForCallsInFlight(process.cwd(), id)));
}

export async function run(script: string, flags: RunFlags): Promise<void> {
  const termination = new Termination();
  const answers = flags.answers === undefined ? undefined : readAnswersFile(process.cwd(), flags.answers);
  const started = termination.add(await startRun(script, { ...toOptions(flags), answers }));
  const [report] = await followAll([started], 0, flags);
  if (flags.json) printJson(report);
  await finishPause([started], termination, flags);
}

/** A run that a session waits for is resumed through that session, which finishes both. */
function ownerOf(reference: string): { id: string; isSession: boolean } {
  const { id, isSession, awaitedBy } = identify(process.cwd(), reference);
  return awaitedBy === undefined ? { id, isSession } : { id: awaitedBy, isSession: true };
}

function interrupted(): string[] {
  const listed = [
    ...listSessions(process.cwd()).sessions.map(({ sessionId, status }) => ({ id: sessionId, status })),
    ...listRuns(process.cwd()).runs.map(({ runId, status }) => ({ id: runId, status })),
  ];
  return [
    ...new Set(listed.toReversed().flatMap(({ id, status }) => (status === "interrupted" ? ownerOf(id).id : []))),
  ];
}

async function resumeOne(reference: string, flags: ResumeFlags): Promise<Run | Session> {
  const { id, isSession } = ownerOf(reference);
  const options = toOptions(flags);
  if (!isSession) return resumeRun(id, options);
  const forRuns = Object.entries(RUN_ONLY_FLAGS).find(([key]) => key in flags);
  if (forRuns) throw new UsageError(`${forRuns[1]} is for a run of its own, and ${id} is a session. Leave it out.`);
  const session = Session.open(id, options);
  await session.resume();
  return session;
}

export async function resume(reference: string | undefined, flags: ResumeFlags): Promise<void> {
  const since = Date.now();
  if ((reference === undefined) === !flags.all)
    throw new UsageError("Name one run or session, such as `last`, or give --all for every interrupted one.");
  const termination = new Termination();
  const work: (Run | Session)[] = [];
  for (const one of reference === undefined ? interrupted() : [reference])
    work.push(termination.add(await resumeOne(one, flags)));
  if (work.length === 0) say("No run of this project is interrupted.");
  const reports = await followAll(work, since, flags);
  if (flags.json) printJson(flags.all ? reports : reports[0]);
  await finishPause(work, termination, flags);
}

/** Only watches: a paused or ended run stays that way. A worker that has died is restarted, though. */
export async function attach(reference: string, flags: OutputFlags): Promise<void> {
  const { id, isSession } = identify(process.cwd(), reference);
  const [report] = await followAll([isSession ? Session.open(id) : openRun(id)], Date.now(), flags);
  if (flags.json) printJson(report);
}
