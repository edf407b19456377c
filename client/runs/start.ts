import { relative, resolve } from "node:path";
import type { Config } from "../../project/config/config.js";
import { readInstructions } from "../../project/instructions.js";
import { projectRoot } from "../../project/paths.js";
import { createRun } from "../../project/records/catalog.js";
import { loadScript } from "../../project/scripts/saved.js";
import { Git } from "../../project/workspace/git.js";
import type { Json } from "../../protocol/json.js";
import type { Limits, RunSetup } from "../../protocol/runs/run.js";
import type { Dialect } from "../../protocol/setup/script.js";
import { prepareEngine } from "../engine.js";
import { checkOptions, type RunOptions, withOptions } from "./options.js";
import { openFolder, type Run } from "./run.js";
import { readSurroundings } from "./surroundings.js";
import { ensureWorker } from "./worker.js";

const DEFAULT_MAX_AGENTS = 1000;

export interface StartOptions extends RunOptions {
  args?: Json;
  dialect?: Dialect;
  /** Answers every agent with a placeholder, and calls no model. */
  rehearse?: boolean;
}

function limitsOf({ agents }: Config): Limits {
  return {
    concurrency: agents.max_active_subagents,
    maxAgents: DEFAULT_MAX_AGENTS,
    maxJobs: agents.max_active_jobs,
    stallMs: agents.stall_threshold_secs * 1000,
    lostMs: agents.lost_threshold_secs * 1000,
    lostAction: agents.lost_action,
  };
}

/** Starts a script, given by its file or its saved name. Bad input rejects with a `UsageError`, and starts nothing. */
export async function startRun(fileOrName: string, options: StartOptions = {}): Promise<Run> {
  const { args, dialect, rehearse = false, onNotice: notify = () => undefined } = options;
  const cwd = resolve(options.cwd ?? ".");
  checkOptions(options);
  const { script, source } = loadScript(cwd, fileOrName);
  const { config, roles, models } = readSurroundings(cwd, options.model, notify);
  const setup: RunSetup = {
    script: { ...script, dialect: dialect ?? script.dialect },
    args,
    directory: relative(projectRoot(cwd), cwd),
    baseCommit: await new Git(cwd).commitOf("HEAD"),
    limits: limitsOf(config),
    permissions: { ...config.permissions, onApproval: "wait" },
    models,
    roles,
    instructions: readInstructions(cwd),
  };
  await prepareEngine(notify);
  const folder = await createRun(cwd, { setup: withOptions(setup, options), source, rehearsal: rehearse });
  const run = openFolder(folder);
  await ensureWorker(folder);
  return run;
}
