// The activity that submits the calls for which agents wait, and collects their results.

import { completedWith } from "../../protocol/work/calls.js";
import type { TaskResult } from "../../protocol/work/tasks.js";
import { ModelFailure } from "../models/failure.js";
import type { RunContext } from "../run-context.js";
import { pollDelay, Suspension, sleepUnlessStopped, suspendedBy, type TaskControl } from "../tasks/task-control.js";
import { pollBatch } from "./collect.js";
import { submitBatch } from "./submit.js";

const POLL_MS = { shortest: 500, longest: 60_000 };

/** The calls that are in an open batch. Such a call is never submitted again, and its result is not yet read. */
function submittedCalls({ folder }: RunContext): Set<string> {
  return new Set(folder.batches.openBatches().flatMap(({ requests }) => requests));
}

function unsubmitted(run: RunContext, ids: string[]): string[] {
  const { batches } = run.folder;
  const submitted = submittedCalls(run);
  return run.setup.economy
    ? ids.filter((id) => !submitted.has(id) && batches.hasRequest(id) && !batches.hasResult(id))
    : [];
}

/** Polls and submits what it can, and returns the calls whose agents have nothing more to wait for. */
async function advance(run: RunContext, ids: string[]): Promise<string[]> {
  const wanted = new Set(ids);
  for (const batch of run.folder.batches.openBatches())
    if (batch.requests.some((id) => wanted.has(id))) await pollBatch(run, batch);
  for (let rest = unsubmitted(run, ids); rest.length > 0; rest = unsubmitted(run, rest)) await submitBatch(run, rest);
  const submitted = submittedCalls(run);
  return ids.filter((id) => !submitted.has(id));
}

/** Returns how long to wait after the failure, unless it must halt the run. */
async function delayAfter(failure: ModelFailure, failures: number, { writer }: RunContext): Promise<number> {
  const { kind, message: error, details } = failure;
  if (kind === "key") throw new Suspension({ reason: "key", error });
  if (kind === "unusable" || kind === "unreachable") throw new Suspension({ reason: "unusable", error });
  const delayMs = Math.max(details.retryAfterMs ?? 0, Math.min(POLL_MS.shortest * 2 ** failures, POLL_MS.longest));
  await writer.emit(`batch/held/${Date.now()}`, { type: "run.held", reason: error, until: Date.now() + delayMs });
  return delayMs;
}

async function follow(run: RunContext, ids: string[], control: TaskControl): Promise<string[]> {
  const whileHeld = (): void => control.throwIfShouldStop();
  for (let failures = 0; ; ) {
    let delayMs = pollDelay(control, POLL_MS);
    try {
      const ready = await run.folder.batchLock().hold(() => advance(run, ids), { whileHeld });
      if (ready.length > 0) return ready;
      failures = 0;
    } catch (error) {
      if (!(error instanceof ModelFailure)) throw error;
      delayMs = await delayAfter(error, ++failures, run);
    }
    await sleepUnlessStopped(control, delayMs);
  }
}

/** Completes with those of the calls that are ready, as soon as there are any. */
export async function followBatches(run: RunContext, ids: string[], control: TaskControl): Promise<TaskResult> {
  try {
    return completedWith(await follow(run, ids, control));
  } catch (error) {
    return suspendedBy(error);
  }
}
