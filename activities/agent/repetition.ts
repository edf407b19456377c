import { type TranscriptEntry, toolCallsOf } from "../../protocol/work/transcript.js";

/** The fifth identical step in a row gets a warning, and the tenth ends the agent. */
export const REPEATS = { warn: 4, stop: 9 };

/** Each step's calls and their results as one text, the latest first. */
function latestSteps(sinceLastPrompt: TranscriptEntry[], count: number): string[] {
  const steps: string[] = [];
  let results = "";
  for (const entry of sinceLastPrompt.toReversed()) {
    // Each command's output names a different log file, which must not count as a difference.
    if (entry.kind === "tool") results += entry.output.replace(/\/jobs\/[^/\n]+\/output\.log\]|\$STEPFLOW_LOG_\w+/, "");
    if (entry.kind === "note" && entry.reason === "message") break;
    if (entry.kind !== "reply") continue;
    steps.push(JSON.stringify(toolCallsOf(entry).map(({ name, input }) => [name, input])) + results);
    results = "";
    if (steps.length === count) break;
  }
  return steps;
}

/** How many of the latest steps made the same calls, with the same results, as one of the two steps before them. */
export function repeatedSteps(sinceLastPrompt: TranscriptEntry[]): number {
  const steps = latestSteps(sinceLastPrompt, REPEATS.stop + 2);
  return steps.findIndex((step, index) => step !== steps[index + 1] && step !== steps[index + 2]);
}
