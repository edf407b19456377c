// Run operations for another program's model, as over MCP. The user sets the options, and the model cannot widen them.
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { overlapWarning } from "../../control/other-runs.js";
import { shouldBeRunning } from "../../control/resume.js";
import { startWorker } from "../../control/worker.js";
import { type Caller, prepareRun, type Work, type WorkflowInput } from "../../control/workflow-call.js";
import { isInside, projectRoot } from "../../project/paths.js";
import { findRun, readCatalog } from "../../project/records/catalog.js";
import { readReport, sessionAwaiting } from "../../project/records/report.js";
import { reportText } from "../../project/records/report-text.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { unlessMissing } from "../../project/system/files.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { RunOptions } from "../../protocol/runs/options.js";
import type { RunReport, Setup } from "../../protocol/runs/run.js";
import type { Role } from "../../protocol/setup/roles.js";
import { authoredText } from "../../protocol/setup/script.js";
import { budgetWithin } from "../../protocol/work/budget.js";
import { prepareEngine } from "../engine.js";
import { resumeFolder } from "./resume.js";
import { readSetup } from "./setup.js";

export {
  savedScriptsText,
  scriptReference,
  workflowDescription,
  workflowParameters,
} from "../../control/workflow-call.js";

export type UsersOptions = RunOptions & { cwd: string; onNotice: Notify };

function refuseIfAwaited(folder: RunFolder): void {
  const session = sessionAwaiting(folder)?.runId;
  if (session === undefined) return;
  throw new UsageError(
    `${folder.runId} belongs to a conversation. The user can go on with: stepflow resume ${session}`,
  );
}

function checkRead(cwd: string, path: string): string {
  const real = unlessMissing(() => realpathSync(resolve(cwd, path))) ?? resolve(cwd, path);
  if (isInside(projectRoot(cwd), real)) return real;
  throw new UsageError(`${path} is outside the project. Give its text as script, or a saved script's name.`);
}

function confirm(roles: Role[], { delegation }: Setup): void {
  const names = new Set(roles.flatMap(({ name, source }) => (source === "project" ? [name] : [])));
  if (names.size === 0 || delegation.isProjectTrusted) return;
  throw new UsageError(
    `The script uses the project's own roles (${[...names].join(", ")}). Ask the user to read them, and then to run \`stepflow trust\` here.`,
  );
}

/** Finds an unfinished run with the same script and args, since a client repeats its call after a crash or timeout. */
function findTwin({ cwd, onNotice }: UsersOptions, { script, args }: Work): RunFolder | undefined {
  const twin = readCatalog(cwd).runs.find(({ folder, manifest: { ended, rehearsal, session } }) => {
    if (ended || rehearsal || session) return false;
    const other = folder.runSetup();
    return authoredText(other.script) === authoredText(script) && JSON.stringify(other.args) === JSON.stringify(args);
  })?.folder;
  if (twin) onNotice({ kind: "warning", text: "This run has the same script and args, so no second one was started." });
  return twin;
}

/** A resumed run keeps its model, and also its budget unless the call sets a new one. */
async function setupFor(options: UsersOptions, { budget }: WorkflowInput, resumed?: RunFolder): Promise<Setup> {
  if (resumed) refuseIfAwaited(resumed);
  const before = resumed?.setup();
  const setup = readSetup(
    options.cwd,
    { ...options, model: before?.models.default ?? options.model },
    options.onNotice,
  );
  const limits = {
    ...setup.limits,
    budget: budgetWithin(budget ? undefined : before?.limits.budget, setup.limits.budget),
  };
  return { ...setup, limits, fleet: (await prepareEngine(options.onNotice)).fleet };
}

/** Starts or resumes the run that a `workflow` tool call asks for, and returns its id. */
export async function callWorkflow(input: WorkflowInput, options: UsersOptions): Promise<string> {
  const folder = await prepareRun(input, {
    cwd: options.cwd,
    pluginDirs: options.pluginDir,
    notify: options.onNotice,
    setupFor: (resumed) => setupFor(options, input, resumed),
    checkRead: (path) => checkRead(options.cwd, path),
    confirm,
    findTwin: (work) => findTwin(options, work),
  } satisfies Caller);
  const overlap = overlapWarning(folder);
  if (overlap) options.onNotice({ kind: "warning", text: overlap });
  if (shouldBeRunning(folder)) await startWorker(folder);
  return folder.runId;
}

/** Resumes a run and returns its id. A paused or ended run gets the user's permission preset; others keep theirs. */
export async function resumeForModel(reference: string, options: UsersOptions): Promise<string> {
  const { cwd, onNotice } = options;
  const folder = findRun(cwd, reference);
  refuseIfAwaited(folder);
  if (shouldBeRunning(folder)) return (await resumeFolder(folder, { cwd, onNotice })).id;
  const { models } = folder.setup();
  const model = models.default ?? options.model;
  const { preset, onApproval, sandbox } = readSetup(cwd, { ...options, model }, () => undefined).permissions;
  return (await resumeFolder(folder, { cwd, onNotice, model, permissions: preset, onApproval, sandbox: sandbox?.mode }))
    .id;
}

export function describeRun(cwd: string, reference: string): { report: RunReport; text: string } {
  const folder = findRun(cwd, reference);
  const report = readReport(folder);
  return { report, text: reportText(folder, report) };
}
