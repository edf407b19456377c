import type { RunEvent } from "../runs/events.js";
import { headline, plural } from "../text.js";

export const REHEARSAL_NOTE =
  "This is a rehearsal: every answer is a placeholder, or comes from --answers. No model is called, no command is run and no file is changed.";

export const BRANCH_NOTES = {
  integration: "the merged work: review it, then `git merge` it",
  merged: "merged",
  unmerged: "not merged",
};

export function resumeCommand(runId: string, flags?: string): string {
  return `stepflow resume ${runId}${flags ? ` ${flags}` : ""}`;
}

export function batchLine({ calls, provider, batch }: Extract<RunEvent, { type: "batch.submitted" }>): string {
  return `Submitted ${plural(calls, "model call")} to ${provider} as the batch ${headline(batch, 100)}.`;
}
