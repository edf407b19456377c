// The `workflow` tool, shared by the main agent and by other programs' models over MCP.

import { readFileSync } from "node:fs";
import * as z from "zod";
import { concurrencySchema } from "../project/config/config.js";
import { isInside, packagePath, projectRoot } from "../project/paths.js";
import type { SearchScope } from "../project/plugins/load.js";
import { findRun } from "../project/records/catalog.js";
import { createRun, newFolder } from "../project/records/create.js";
import type { RunFolder } from "../project/records/run-folder.js";
import type { LoadedScript } from "../project/scripts/load.js";
import { Git } from "../project/workspace/git.js";
import { UsageError } from "../protocol/errors.js";
import { isRecord, type Json, tryParseJson } from "../protocol/json.js";
import type { Notify } from "../protocol/notices.js";
import { currentParts, type Limits, type RunSetup, type Setup } from "../protocol/runs/run.js";
import type { Role } from "../protocol/setup/roles.js";
import { authoredText } from "../protocol/setup/script.js";
import { argsSchemaOf } from "../protocol/setup/script-args.js";
import { escapeRegExp, excerpt } from "../protocol/text.js";
import { budgetWithin, parseBudget } from "../protocol/work/budget.js";
import { checkResumable, prepareResume } from "./resume.js";

export const workflowParameters = z.object({
  script: z.string().describe("The script's source.").optional(),
  scriptPath: z.string().describe("A script file, relative to the working directory.").optional(),
  name: z.string().describe("A saved or bundled script.").optional(),
  args: z.unknown().describe("Any JSON. The script's `args`.").optional(),
  resumeFromRunId: z.string().describe("Goes on with this run, and reuses its finished calls.").optional(),
  budget: z
    .union([z.number().min(0), z.string()])
    .describe("Tokens, or text such as 500k or $5. Set it only if the user has named one.")
    .optional(),
  maxConcurrency: concurrencySchema.describe("Agents that work at once. Set it only if the user asks.").optional(),
});
export type WorkflowInput = z.infer<typeof workflowParameters>;
export type Work = Pick<RunSetup, "script" | "args">;

function readPrompt(name: string): string {
  return readFileSync(packagePath("agents", "prompts", `${name}.md`), "utf8");
}

export function workflowDescription(): string {
  return readPrompt("workflow-tool");
}

/** How to write a script, with examples. */
export function scriptReference(): string {
  return readPrompt("script-reference");
}

const MAX_LISTING_CHARS = 20_000;

/** The saved scripts with their args, or only the one of that name, for a model to read. */
export async function savedScriptsText(scope: SearchScope, only?: string): Promise<string> {
  const { findSavedScript, listSavedScripts } = await import("../project/scripts/saved.js");
  const { scripts, problems } = only
    ? { scripts: new Map([[only, findSavedScript(scope, only)]]), problems: [] }
    : listSavedScripts(scope);
  const listing = (withArgs: boolean): string => {
    const entries = [...scripts].map(([name, { meta }]) => {
      const kind = argsSchemaOf(meta) ? "JSON Schema" : "not checked";
      const args = withArgs && meta.args !== undefined && `args (${kind}): ${JSON.stringify(meta.args)}`;
      return [`# ${name}`, meta.description, withArgs && meta.whenToUse, args].filter(Boolean).join("\n");
    });
    return [...entries, ...problems].join("\n\n");
  };
  const full = listing(true);
  const isCut = !only && full.length > MAX_LISTING_CHARS;
  return excerpt(isCut ? `Give a name to see that script's args.\n\n${listing(false)}` : full, MAX_LISTING_CHARS);
}

/** The program whose model makes the call. */
export interface Caller extends SearchScope {
  session?: string;
  notify?: Notify;
  /** The suffix of a new run's id, so that a call repeated after a crash finds the same run. */
  suffix?: string;
  /** Returns the caller's settings for a new or resumed run. Their budget is the most that the model may set. */
  setupFor(resumed?: RunFolder): Setup | Promise<Setup>;
  /** Returns the file's real path, or throws if the model is not allowed to read the file. */
  checkRead(path: string): string;
  /** Throws unless the model may have agents work in these roles. */
  confirm(roles: Role[], setup: Setup): void;
  /** Finds an unfinished run with the same script and args, to use instead of starting another. */
  findTwin?(work: Work): RunFolder | undefined;
}

async function load({ script, scriptPath, name }: WorkflowInput, caller: Caller): Promise<LoadedScript | undefined> {
  if ([script, scriptPath, name].filter(Boolean).length > 1)
    throw new UsageError("Give only one of script, scriptPath and name.");
  const { loadScriptText, parseScriptFile, withImports } = await import("../project/scripts/load.js");
  const { findSavedScript } = await import("../project/scripts/saved.js");
  const { cwd } = caller;
  const checkRead = (path: string): string => caller.checkRead(path);
  if (script) return loadScriptText(script, { cwd, checkRead });
  if (scriptPath) return withImports(parseScriptFile(cwd, checkRead(scriptPath)), { cwd, checkRead });
  if (!name) return undefined;
  const saved = findSavedScript(caller, name);
  // A model may have written a script that is saved in the project, but not one in the user's home or in a plugin.
  return withImports(saved, isInside(projectRoot(cwd), saved.path) ? { cwd, checkRead } : { cwd });
}

/** Some models send an object as its JSON text. */
function argsOf({ args }: WorkflowInput): Json | undefined {
  const parsed = typeof args === "string" ? tryParseJson(args) : undefined;
  return isRecord(parsed) || Array.isArray(parsed) ? parsed : (args as Json | undefined);
}

async function checkedWork(script: Work["script"], args: Json | undefined, caller: Caller): Promise<Work> {
  const { checkArgs } = await import("../project/scripts/args.js");
  return { script, args: await checkArgs(script, { args }, caller.notify) };
}

function limitsOf({ budget, maxConcurrency }: WorkflowInput, { limits }: Setup): Limits {
  const own = budget ? parseBudget(budget, "budget") : undefined;
  return { ...limits, budget: budgetWithin(own, limits.budget), concurrency: maxConcurrency ?? limits.concurrency };
}

/** An untrusted project's roles are included only if the script or its args name them and the user confirms them. */
function rolesFor(caller: Caller, setup: Setup, { script, args }: Work): Role[] {
  const text = authoredText(script) + JSON.stringify(args);
  const isNamed = ({ name }: Role): boolean => new RegExp(`["'\`:]${escapeRegExp(name)}["'\`]`, "i").test(text);
  const given = setup.roles.filter(
    (role) => setup.delegation.isProjectTrusted || role.source !== "project" || isNamed(role),
  );
  caller.confirm(given, setup);
  return given;
}

async function start(input: WorkflowInput, caller: Caller, { script, source }: LoadedScript): Promise<RunFolder> {
  const { cwd, suffix, session } = caller;
  const work = await checkedWork(script, argsOf(input), caller);
  const twin = caller.findTwin?.(work);
  if (twin) return twin;
  const setup = await caller.setupFor();
  const own = { limits: limitsOf(input, setup), roles: rolesFor(caller, setup, work) };
  const folder = newFolder(cwd, "run", script.name, suffix);
  const baseCommit = await new Git(cwd).commitOf("HEAD");
  await createRun(folder, { setup: { ...setup, ...work, ...own, baseCommit }, source, rehearsal: false, session });
  return folder;
}

/** Resumes with the caller's permissions, so that a model cannot gain those of a run that the user started. */
async function resume(
  folder: RunFolder,
  input: WorkflowInput,
  caller: Caller,
  edited?: LoadedScript,
): Promise<RunFolder> {
  if (folder.manifest().rehearsal) throw new UsageError(`${folder.runId} is a rehearsal. Start a new run.`);
  checkResumable(folder);
  const [before, ours] = [folder.runSetup(), await caller.setupFor(folder)];
  const script = edited ? { ...edited.script, dialect: before.script.dialect } : before.script;
  const isRetry = edited !== undefined || input.args !== undefined;
  const args = argsOf(input) ?? before.args;
  const work = isRetry ? await checkedWork(script, args, caller) : { script, args };
  const { permissions, models, fleet } = ours;
  const own = { limits: limitsOf(input, ours), roles: rolesFor(caller, ours, work) };
  const setup: RunSetup = { ...before, ...work, ...own, ...currentParts(ours), permissions, models, fleet };
  await prepareResume(folder, { setup, edited, isRetry, areUrgent: true, session: caller.session }, () => undefined);
  return folder;
}

/** Creates the run that the call asks for, or prepares it for resuming. Does not start a worker. */
export async function prepareRun(input: WorkflowInput, caller: Caller): Promise<RunFolder> {
  const loaded = await load(input, caller);
  if (input.resumeFromRunId) return resume(findRun(caller.cwd, input.resumeFromRunId), input, caller, loaded);
  if (!loaded) throw new UsageError("Give one of script, scriptPath and name.");
  return start(input, caller, loaded);
}
