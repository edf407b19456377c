import { killJobs, rememberDeletedJobs } from "../project/jobs.js";
import { repairRecords } from "../project/records/catalog.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { RunWriter } from "../project/records/run-writer.js";
import { cancelRemoteTasks } from "../project/remote-agents/cancel.js";
import { writeJson } from "../project/system/files.js";
import { isRequest } from "../protocol/runs/control.js";
import { USER } from "../protocol/sessions/channels.js";
import { requestKey } from "../protocol/sessions/requests.js";
import { awaitedRun } from "../protocol/sessions/state.js";
import { usageOf } from "../protocol/work/transcript.js";
import { closeExecutionOf } from "./close-execution.js";
import { notifyOf, watchRun } from "./notify.js";

/** Cancels all of a session's work. The session itself does not end, and still accepts messages. */
async function endWork(writer: RunWriter): Promise<void> {
  const { folder, state } = writer;
  const { paused: _paused, ...manifest } = folder.manifest();
  const revision = manifest.revision + 1;
  // The current execution will not see the events written below, so a new revision keeps it from being reused.
  await writeJson(folder.file("manifest"), { ...manifest, revision });
  const controls = folder.controls();
  await controls.liftPause();
  const run = awaitedRun(state);
  for (const message of writer.unserved(controls.read()).filter(isRequest)) {
    await writer.emit(requestKey(message.id), {
      type: "request",
      key: message.id,
      from: USER,
      request: message.request,
    });
  }
  const key = `stop/${revision}`;
  await writer.emit(key, { type: "request", key, from: USER, request: { kind: "cancel", all: true } });
  await Promise.all([killJobs(folder.jobs()), cancelRemoteTasks(folder, (text) => writer.warn(text))]);
  if (run !== undefined) await stopRun(folder.runBeside(run));
  for (const task of Object.keys(state.stopping)) {
    const usage = usageOf(folder.transcript(task));
    await writer.emit(`${key}/${task}`, { type: "task.ended", task, state: "canceled", usage, stoppedBy: USER });
  }
  for (const { id, isClosed } of state.channels) {
    if (!isClosed) await writer.emit(`${key}/${id}/closed`, { type: "channel.closed", channel: id });
  }
}

/**
 * Ends a run, or a session's work, with all of its processes. Needs neither the worker nor the engine, so it works when
 * they are frozen or gone. Killing the worker is safe because the records survive any crash.
 */
export async function stopRun(folder: RunFolder): Promise<void> {
  if (!folder.exists() || folder.manifest().ended) return;
  const end = async (): Promise<void> => {
    rememberDeletedJobs(folder.file("jobs"));
    repairRecords(folder.projectRoot);
    // A run that has just ended by itself is watched already, by whoever is to tell of it.
    if (!folder.isSession && !folder.manifest().ended) await watchRun(folder);
    await RunWriter.once(folder, (writer) => (folder.isSession ? endWork(writer) : writer.end({ kind: "stopped" })));
    // The run may have ended by itself meanwhile.
    if (!folder.isSession && folder.manifest().ended?.status !== "stopped") return;
    // If the engine is down, the execution stays open without a worker, until `resume` replaces it.
    await closeExecutionOf(folder, { kind: "stopped" }).catch(() => undefined);
  };
  await folder.stopLock.hold(() => folder.lock.hold(end, { whileHeld: () => folder.lock.endWorker() }));
  await notifyOf(folder);
}
