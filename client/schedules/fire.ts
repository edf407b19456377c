// What a firing does: it starts the schedule's run, unless an earlier one is unfinished.
import { shouldBeRunning } from "../../control/resume.js";
import { startWorker } from "../../control/worker.js";
import { type NewRun, newFolder } from "../../project/records/create.js";
import { checkFolder, type FiringResult, fireIfDue } from "../../project/schedules/firings.js";
import { readServiceRecord } from "../../project/schedules/service-record.js";
import { ScheduleFolder } from "../../project/schedules/store.js";
import { loadScript } from "../../project/scripts/saved.js";
import { digest } from "../../protocol/digest.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { StartOptions } from "../../protocol/runs/options.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import type { Schedule } from "../../protocol/schedules/schedule.js";
import { HOW_TO_SET_A_MODEL } from "../../protocol/setup/models.js";
import { authoredText } from "../../protocol/setup/script.js";
import { remoteAgentsOf } from "../runs/remote-roles.js";
import { resumeFolder } from "../runs/resume.js";
import { launchRun, readRunSetup } from "../runs/start.js";
import { baselineOf, earlierRuns } from "./earlier-runs.js";

const CALLS_AN_AGENT = /\b(agent|iterate)\s*\(/;

/** Why a run in each of these states keeps the next from starting. */
const IN_THE_WAY: Partial<Record<RunStatus, (id: string) => string>> = {
  running: (id) => `${id} is still running.`,
  waiting: (id) => `${id} waits for you. To see why: stepflow inbox ${id}`,
  paused: (id) => `${id} is paused. Resume it, or give it up with: stepflow stop ${id}`,
};

/** Loads and checks all that the schedule's next run needs, with this process's environment. */
export async function prepareRun(schedule: Schedule, notify: Notify): Promise<NewRun> {
  const { cwd } = schedule;
  checkFolder(schedule);
  const given = schedule.options as StartOptions;
  const baseline = baselineOf(schedule);
  const loaded = await loadScript({ cwd, pluginDirs: given.pluginDir }, schedule.script);
  const setup = await readRunSetup(loaded.script, { ...given, cwd, baseline, onNotice: notify });
  // `run` would start, and fail each agent. That is no use to someone who is not watching.
  const lacksModel = setup.models.default === undefined && remoteAgentsOf(setup).length === 0;
  if (lacksModel && !given.rehearse && CALLS_AN_AGENT.test(authoredText(loaded.script)))
    throw new UsageError(`No model is set up for the script's agents. ${HOW_TO_SET_A_MODEL}`);
  return { setup, source: loaded.source, rehearsal: given.rehearse ?? false, schedule: schedule.name };
}

export async function fire(schedule: Schedule, dueAt: string | undefined, notify: Notify): Promise<FiringResult> {
  const { name, id, cwd } = schedule;
  const { timeout } = schedule.options as StartOptions;
  const folder = newFolder(cwd, "run", name, dueAt && digest(`${id} ${dueAt}`, 8));
  const { runId } = folder;
  if (folder.exists()) {
    // An earlier try at this firing was cut short.
    if (shouldBeRunning(folder)) await startWorker(folder);
    return { outcome: "started", runId };
  }
  const earlier = earlierRuns(schedule);
  for (const { folder: other, status } of earlier) {
    const cause = IN_THE_WAY[status]?.(other.runId);
    if (cause) return { outcome: "skipped", runId: other.runId, cause };
  }
  const interrupted = earlier.find(({ status }) => status === "interrupted")?.folder;
  if (interrupted) {
    await resumeFolder(interrupted, { cwd, timeout, onNotice: notify });
    return { outcome: "resumed", runId: interrupted.runId };
  }
  try {
    await launchRun(folder, await prepareRun(schedule, notify), notify);
    return { outcome: "started", runId };
  } catch (error) {
    // If the records were created, the next firing resumes them.
    return { outcome: "failed", runId: folder.exists() ? runId : undefined, cause: messageOf(error) };
  }
}

/** What a schedule worker runs, in a command that has the schedule's environment. */
export async function fireForWorker(name: string): Promise<void> {
  if (!readServiceRecord()?.workers.some(({ pid }) => pid === process.ppid))
    throw new UsageError(`This command is the host's. To fire a schedule now: stepflow schedule trigger ${name}`);
  await fireIfDue(new ScheduleFolder(name), (schedule, dueAt) => fire(schedule, dueAt, () => undefined));
}
