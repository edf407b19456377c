// How a worker or a command has a run's notifications sent. None of this throws, since it must never harm the run.
import { log } from "../engine/log.js";
import { askHost } from "../host/client.js";
import { currentEnvironment } from "../host/environment.js";
import { isSilenced, skipPause } from "../host/notifications/marks.js";
import { Outbox } from "../host/notifications/outbox.js";
import type { Receiver } from "../host/notifications/receivers.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { withTimeout } from "../project/system/wait.js";
import { messageOf } from "../protocol/errors.js";

/** Long enough to replace a frozen host. What is queued stays queued. */
const HOST_TIMEOUT_MS = 15_000;

function logFailure(error: unknown): void {
  // A user who has never had `[notify]` need not hear of it because the config has some other error.
  if (new Outbox(process.env).exists()) log("A notification is not sent", messageOf(error));
}

/**
 * Notes on disk that the run may come to owe a notification, if the user has `[notify]`, and returns the receivers. Call
 * it before the run can end, pause or wait, so that the host can tell of that even if this process dies.
 */
export async function watchRun(folder: RunFolder): Promise<Receiver[]> {
  try {
    const receivers = (await import("../host/notifications/receivers.js")).receiversOf(process.env);
    if (receivers.length === 0 || folder.manifest().rehearsal || isSilenced(folder)) return [];
    await new Outbox(process.env).watch(
      folder.path,
      receivers.map(({ queue }) => queue),
    );
    return receivers;
  } catch (error) {
    logFailure(error);
    return [];
  }
}

/** Has the host deliver what is queued, with this process's environment. It does not wait for any receiver. */
export async function sendQueued(projectRoot: string): Promise<void> {
  try {
    if (!new Outbox(process.env).hasWork()) return;
    const environment = currentEnvironment(projectRoot);
    await withTimeout(
      askHost((host) => host.sendNotifications(environment), { isAnyInstallation: true }),
      HOST_TIMEOUT_MS,
    );
  } catch (error) {
    logFailure(error);
  }
}

/** Queues what a watched run has not yet told, and has it sent. `isLeaving` says that no worker will follow this one. */
export async function notifyOf(folder: RunFolder, { isLeaving = false } = {}): Promise<void> {
  try {
    const outbox = new Outbox(process.env);
    if (outbox.watches(folder.path).length === 0) return;
    await (await import("../host/notifications/collect.js")).collect(outbox, folder, { isServed: !isLeaving });
  } catch (error) {
    logFailure(error);
  }
  await sendQueued(folder.projectRoot);
}

/** For a pause that only serves to restart the worker. In a fleet, the worker's machine may have `[notify]` alone. */
export async function hideNextPause(folder: RunFolder): Promise<void> {
  if (folder.fleet() || new Outbox(process.env).exists()) await skipPause(folder).catch(logFailure);
}
