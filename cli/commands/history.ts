import type { PruneOptions } from "../../client/history/prune.js";
import { findRuns, type RunFilter } from "../../client/history/runs.js";
import { readUsage, type UsageOptions } from "../../client/history/usage.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say, showWarnings } from "../terminal.js";
import { NO_RUNS, pruneLines, runLines, usageLines } from "../views/history.js";

export async function runs({ json, ...filter }: RunFilter & JsonFlag): Promise<void> {
  const { runs: found, problems } = await findRuns(process.cwd(), filter);
  showWarnings(problems);
  if (json) printJson(found);
  else if (found.length > 0) print(...runLines(found, filter));
  else say(Object.keys(filter).length > 0 ? "No run matches." : NO_RUNS);
}

export async function usage({ json, ...options }: UsageOptions & JsonFlag): Promise<void> {
  const { usage: report, problems } = await readUsage(process.cwd(), options);
  showWarnings(problems.length > 0 ? [...problems, "The sums leave out what cannot be read."] : []);
  if (json) return printJson(report);
  if (report.days.length === 0) return say(`No cost is on record${options.since ? " for that time" : ""}.`);
  print(...usageLines(report, options));
  if (report.total.costUsd === null)
    say("Some calls have no known price. To price a model's later calls, add it to [prices] in your config.");
}

export async function prune({ json, ...options }: PruneOptions & JsonFlag): Promise<void> {
  const { pruneRecords } = await import("../../client/history/prune.js");
  const result = await pruneRecords(process.cwd(), options);
  showWarnings(result.warnings);
  if (json) printJson(result);
  else print(...pruneLines(result, options));
  say(...result.problems.map((problem) => `Error: ${problem}`));
  if (result.problems.length > 0) process.exitCode = 1;
}
