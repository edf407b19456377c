import * as z from "zod";
import { asJson } from "../../protocol/json.js";
import type { RunListing } from "../../protocol/runs/listings.js";
import type { ResumeOptions, StartOptions } from "../../protocol/runs/options.js";
import { findRuns } from "../history/runs.js";
import { checkKnownOptions, PROJECT_OPTIONS } from "../runs/options.js";
import * as resume from "../runs/resume.js";
import * as runs from "../runs/run.js";
import * as start from "../runs/start.js";
import { haltRun } from "../steer.js";
import { callerOf, checkTexts } from "./calls.js";
import { steering } from "./steering.js";
import type { ListRunsOptions, ProjectOptions, Run } from "./types.js";

function handleOf(run: runs.Run, options: ProjectOptions): Run {
  const caller = callerOf(options);
  const halt = (how: "pause" | "stop") => async () => asJson(await haltRun(caller.cwd, run.id, how, caller.onNotice));
  return {
    ...steering(run.id, caller),
    events: () => run.events(),
    result: async () => asJson(await run.result()),
    report: () => asJson(run.report()),
    pause: halt("pause"),
    stop: halt("stop"),
  };
}

/** Starts a script, given by its file or its saved name. Bad input rejects with a `UsageError`, and starts nothing. */
export async function startRun(script: string, options: StartOptions = {}): Promise<Run> {
  return handleOf(await start.startRun(script, options), options);
}

/**
 * Continues a run from whatever state it is in. A run that has ended gets another pass, which reuses every finished
 * call and retries the failed ones.
 */
export async function resumeRun(run: string, options: ResumeOptions = {}): Promise<Run> {
  return handleOf(await resume.resumeRun(run, options), options);
}

/** Opens the run that an id, a unique prefix or `last` names, and leaves it as it is. */
export function openRun(run: string, options: ProjectOptions = {}): Run {
  checkTexts({ run });
  return handleOf(runs.openRun(run, options), options);
}

/** The project's runs, newest first. Records that cannot be read are left out, with a warning to `onNotice`. */
export async function listRuns(options: ListRunsOptions = {}): Promise<RunListing[]> {
  const text = z.string().optional();
  checkKnownOptions(options, {
    ...PROJECT_OPTIONS,
    all: z.boolean().optional(),
    status: z.union([z.string(), z.array(z.string())], { error: "must be a status, or a list of them" }).optional(),
    script: text,
    since: text,
    olderThan: text,
  });
  const { cwd, onNotice } = callerOf(options);
  const status = typeof options.status === "string" ? [options.status] : options.status;
  const found = await findRuns(cwd, { ...options, status });
  for (const problem of found.problems) onNotice({ kind: "warning", text: problem });
  return asJson(found.runs);
}
