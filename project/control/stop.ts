import { isRequest } from "../../protocol/runs/control.js";
import { USER } from "../../protocol/sessions/channels.js";
import { requestKey } from "../../protocol/sessions/requests.js";
import { awaitedRun } from "../../protocol/sessions/state.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { killJobs, rememberDeletedJobs } from "../jobs.js";
import { repairRecords } from "../records/catalog.js";
import type { RunFolder } from "../records/run-folder.js";
import { RunWriter } from "../records/run-writer.js";
import { writeJson } from "../system/files.js";

/** Closes the execution with this id in the engine, if the engine is up. */
export type Terminate = (id: string) => Promise<void>;

/** A session has no end: all of its work is ended, and it takes the next message as ever. */
async function endWork(writer: RunWriter, terminate: Terminate): Promise<void> {
  const { folder, state } = writer;
  const { paused: _paused, ...manifest } = folder.manifest();
  const revision = manifest.revision + 1;
  // The execution knows nothing of what follows, so it must not be taken up again.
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
  await killJobs(folder.jobs());
  if (run !== undefined) await stopRun(folder.runBeside(run), terminate);
  for (const task of Object.keys(state.stopping)) {
    const usage = usageOf(folder.transcript(task));
    await writer.emit(`${key}/${task}`, { type: "task.ended", task, state: "canceled", usage, stoppedBy: USER });
  }
  for (const { id, isClosed } of state.channels) {
    if (!isClosed) await writer.emit(`${key}/${id}/closed`, { type: "channel.closed", channel: id });
  }
}

/**
 * Ends a run, or a session's work, with every process of it. It asks nothing of the worker or the engine, so it works
 * when they are frozen or gone. Killing the worker loses nothing, since a crash must not either.
 */
export async function stopRun(folder: RunFolder, terminate: Terminate): Promise<void> {
  if (!folder.exists() || folder.manifest().ended) return;
  const end = async (): Promise<void> => {
    rememberDeletedJobs(folder.file("jobs"));
    repairRecords(folder.projectRoot);
    await RunWriter.once(folder, (writer) =>
      folder.isSession ? endWork(writer, terminate) : writer.end({ kind: "stopped" }),
    );
    // An execution that is left open has no worker, and the next one replaces it.
    await terminate(folder.runId).catch(() => undefined);
  };
  await folder.stopLock.hold(() => folder.lock.hold(end, { whileHeld: () => folder.lock.endWorker() }));
}
