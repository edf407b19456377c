import { setTimeout as sleep } from "node:timers/promises";
import { Follower } from "../../control/follow.js";
import { shouldBeRunning } from "../../control/resume.js";
import { claimRun, startWorker } from "../../control/worker.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { Notify } from "../../protocol/notices.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { headline } from "../../protocol/text.js";
import { resumeCommand } from "../../protocol/wording/runs.js";

const POLL_MS = 1000;

/** What the operator is told of an event that only they can act on. */
function noticeOf(folder: RunFolder, event: RunEvent): string | undefined {
  const { runId } = folder;
  if (event.type === "run.interrupted") return `${runId} was interrupted: ${event.reason}`;
  if (event.type === "inbox" && event.item.kind === "approval" && !folder.controls().decisionOn(event.item.id))
    return `${runId} wants to ${headline(event.item.text, 200)}\nTo allow it: stepflow approve ${event.item.id}`;
  const paused = event.type === "run.paused" && folder.manifest().paused;
  if (!paused) return undefined;
  return `${runId} is paused: ${paused.reason}\nTo continue it: ${resumeCommand(runId, paused.flags)}`;
}

/**
 * Follows a run until it ends, as `stepflow run` does, so that it gets a new worker if the host and its worker both die.
 * A paused run stays paused: only the operator can judge a budget, a key or their own pause.
 */
export async function keepRunning(folder: RunFolder, notify: Notify): Promise<void> {
  const follower = new Follower(folder, Date.now());
  claimRun(folder);
  if (shouldBeRunning(folder)) await startWorker(folder);
  for (; ; await sleep(POLL_MS)) {
    const events = follower.read();
    const ended = folder.exists() && folder.manifest().ended;
    if (ended) return notify({ kind: "info", text: `${folder.runId} has ended: ${ended.status}` });
    for (const text of new Set(events.flatMap((event) => noticeOf(folder, event) ?? [])))
      notify({ kind: "info", text });
    await follower.revive();
  }
}
