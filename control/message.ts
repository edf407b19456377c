import type { RunFolder } from "../project/records/run-folder.js";
import { waitUntil } from "../project/system/wait.js";
import { findStep } from "../protocol/sessions/channels.js";
import type { SessionState } from "../protocol/sessions/state.js";
import { toolCallsOf } from "../protocol/work/transcript.js";

/** How long an agent's end takes to show in the events. */
const ENDING_MS = 3000;

/**
 * Sends a working subagent a message for its next step, and returns whether the subagent will read it. If not, the
 * caller must send a `reply` request with the same id, which prevents a duplicate. The caller keeps `state` up to date.
 */
export async function sendToWorking(
  folder: RunFolder,
  state: SessionState,
  { id, task, text }: { id: string; task: string; text: string },
): Promise<boolean> {
  const isActive = (): boolean => {
    const step = findStep(state.channels, task)?.step;
    return step !== undefined && !step.end && step.question === undefined;
  };
  const isRead = (): boolean => folder.transcript(task).some((entry) => entry.kind === "note" && entry.order === id);
  if (!isActive()) return isRead();
  await folder.controls().add({ kind: "send", task, text }, id);
  const last = folder.transcript(task).at(-1);
  const isEnding = last?.kind === "end" || (last?.kind === "reply" && toolCallsOf(last).length === 0);
  if (!isEnding) return true;
  await waitUntil(() => !isActive() || isRead(), ENDING_MS);
  return isActive() || isRead();
}
