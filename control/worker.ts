// How commands get a run's worker started, and reach it.
import { askHost } from "../host/client.js";
import { currentEnvironment } from "../host/environment.js";
import { runningHost } from "../host/record.js";
import { newControlId } from "../project/records/control-store.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { waitUntil, withTimeout } from "../project/system/wait.js";
import type { ControlBody, ControlMessage, ControlResult } from "../protocol/runs/control.js";
import { watchRun } from "./notify.js";

/** How long a fleet may take to pick a run up. */
export const FLEET_DELAY_MS = 3000;
/** How long a command waits for a live run's answer. Its message is stored, so it takes effect even without one. */
const ANSWER_TIMEOUT_MS = 3000;

/** The runs and sessions that this process has started or resumed, so that its environment is theirs. */
const ownRuns = new Set<string>();

/** Lets this process's environment be used for the run if the host has lost its own copy. */
export function claimRun(folder: RunFolder): void {
  ownRuns.add(folder.path);
}

/** Starts a worker with this process's environment, unless the run has one. A fleet's workers use their own. */
export async function startWorker(folder: RunFolder): Promise<void> {
  claimRun(folder);
  if (folder.lock.holder()) return;
  if (!folder.fleet()) {
    // The worker does this too, but it may die before it gets that far.
    await watchRun(folder);
    return askHost((host) => host.start(folder.path, currentEnvironment(folder.projectRoot)));
  }
  await (await import("./fleet.js")).queueForFleet(folder);
  await waitUntil(() => folder.worker() !== undefined, FLEET_DELAY_MS);
}

/** Continues an interrupted run with its own environment. Returns why it cannot, if it cannot. */
export async function reviveWorker(folder: RunFolder): Promise<string | undefined> {
  if (folder.fleet()) {
    // The engine may be down, or have lost its database.
    await (await import("./fleet.js")).queueForFleet(folder).catch(() => undefined);
    return undefined;
  }
  const own = ownRuns.has(folder.path) ? currentEnvironment(folder.projectRoot) : null;
  return askHost((host) => host.revive(folder.path, own), { isAnyInstallation: own === null });
}

async function deliver(folder: RunFolder, message: ControlMessage): Promise<ControlResult | undefined> {
  if (!folder.worker()) return undefined;
  if (folder.fleet()) return (await import("./fleet.js")).deliverToFleet(folder, message);
  if (!runningHost()) return undefined;
  return askHost((host) => withTimeout(host.deliver(folder.path, message), ANSWER_TIMEOUT_MS), {
    isAnyInstallation: true,
  });
}

/**
 * Stores a control message, and gives it to the run's workflow as an Update if the run is live. `stored` means that the
 * workflow will read it later, and `duplicate` that a message with the same id was there first.
 */
export async function sendControl(
  folder: RunFolder,
  body: ControlBody,
  id = newControlId(),
): Promise<ControlResult | "stored" | "duplicate"> {
  const message = await folder.controls().add(body, id);
  if (!message) return "duplicate";
  return (await deliver(folder, message).catch(() => undefined)) ?? "stored";
}
