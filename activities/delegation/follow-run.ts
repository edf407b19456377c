import { setTimeout as sleep } from "node:timers/promises";
import { Follower } from "../../control/follow.js";
import { shouldBeRunning } from "../../control/resume.js";
import { claimRun, startWorker } from "../../control/worker.js";
import { readReport } from "../../project/records/report.js";
import { valueText } from "../../project/records/report-text.js";
import { RecordsGoneError } from "../../project/system/folders.js";
import { messageOf } from "../../protocol/errors.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { headline, plural } from "../../protocol/text.js";
import { failedWith, type RunCall } from "../../protocol/work/calls.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { sumUsage, usageSince } from "../../protocol/work/usage.js";
import type { OutcomeWithoutUsage, TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";

const POLL_MS = 100;

/** Adds what the run has spent so far to the session's cost, and gives the run's report. */
export async function settleRun({ run, transcript }: TaskContext, call: RunCall): Promise<RunReport> {
  const report = readReport(run.folder.runBeside(call.runId));
  const counted = sumUsage([call.spentBefore, usageOf(transcript.entries)]);
  await transcript.add({ kind: "spending", usage: usageSince(counted, report.usage) });
  return report;
}

function conclude(report: RunReport): OutcomeWithoutUsage {
  const { status, failures } = report;
  if (status === "stopped") return { kind: "failed", cause: "skipped", error: "The run was stopped." };
  const json = JSON.stringify(valueText(report));
  if (status === "completed") return { kind: "completed", json };
  const last = failures.at(-1);
  const causes = last
    ? `${plural(failures.length, "failure")}. The last: ${headline(last.error, 300)}`
    : plural(report.stale.length, "stale result");
  return status === "partial"
    ? { kind: "completed", json, partial: `The run is partial, with ${causes}` }
    : { kind: "failed", cause: "error", error: `The run failed, with ${causes}`, json };
}

/** Starts the run's worker with the session's environment, and follows the run's records to its end. */
async function followToEnd(context: TaskContext<RunCall>): Promise<OutcomeWithoutUsage> {
  const { run, task, control } = context;
  const folder = run.folder.runBeside(task.call.runId);
  // If the host or the engine cannot be reached just now, the follower asks again.
  const warn = (error: unknown): Promise<void> =>
    run.writer.warn(`${folder.runId} has no worker yet: ${messageOf(error)}`);
  claimRun(folder);
  if (folder.exists() && shouldBeRunning(folder)) await startWorker(folder).catch(warn);
  // A person may begin another pass meanwhile.
  for (;;) {
    const follower = new Follower(folder, Date.now());
    for (follower.read(); !follower.isOver; follower.read()) {
      control.throwIfShouldStop();
      await follower.revive().catch(warn);
      await sleep(POLL_MS, undefined, { signal: control.signal });
    }
    control.throwIfShouldStop();
    const report = await settleRun(context, task.call);
    const pause = report.paused ?? (follower.interruption && { reason: follower.interruption });
    if (pause) throw new Suspension({ reason: "paused", pause });
    if (folder.manifest().ended) return conclude(report);
  }
}

export async function followRun(context: TaskContext<RunCall>): Promise<OutcomeWithoutUsage> {
  try {
    return await followToEnd(context);
  } catch (error) {
    if (!(error instanceof RecordsGoneError)) throw error;
    // It suspends the task if the session's own records are gone too.
    context.control.throwIfShouldStop();
    return failedWith("error", error.message);
  }
}
