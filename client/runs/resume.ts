import { resolve } from "node:path";
import { findRun } from "../../project/records/catalog.js";
import { OrderBook } from "../../project/records/orders.js";
import { readProgress } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { RunWriter } from "../../project/records/run-writer.js";
import { type LoadedScript, loadScript } from "../../project/scripts/saved.js";
import { writeDurably, writeJson } from "../../project/system/files.js";
import { endProcess } from "../../project/system/processes.js";
import { waitUntil } from "../../project/system/wait.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { Order } from "../../protocol/runs/orders.js";
import type { RunSetup } from "../../protocol/runs/run.js";
import { prepareEngine } from "../engine.js";
import { findTask } from "../inspect.js";
import { warnOfDrift } from "./drift.js";
import { checkOptions, type RunOptions, withOptions } from "./options.js";
import { pauseRun } from "./pause.js";
import { openFolder, type Run } from "./run.js";
import { readSurroundings } from "./surroundings.js";
import { ensureWorker } from "./worker.js";

/** How long a paused run's model calls in flight are waited for, before they are given up and made again. */
const PATIENCE_MS = 30_000;

export interface ResumeOptions extends RunOptions {
  /** An edited script, by its file or its saved name. The calls that it shares with the old one are reused. */
  script?: string;
  /** Tasks whose results are discarded, each by its id, a unique prefix of it, or its label. */
  rerun?: string[];
}

interface Changes {
  setup: RunSetup;
  edited?: LoadedScript;
  discarded: string[];
  /** Failures are tried again, even though the run has not ended. */
  isRetry: boolean;
  /** The one task that `retry` was given. */
  retried?: string;
}

/** The run keeps its own roles and model. It gains those that it lacked, and the providers' present addresses. */
function renewSetup(
  folder: RunFolder,
  options: RunOptions,
  edited: LoadedScript | undefined,
  notify: Notify,
): RunSetup {
  const setup = folder.setup();
  const { roles, models } = readSurroundings(
    resolve(folder.projectRoot, setup.directory),
    options.model ?? setup.models.default,
    notify,
  );
  const newRoles = roles.filter(({ name }) => !setup.roles.some((role) => role.name === name));
  const aliases = { ...models.aliases, ...setup.models.aliases };
  const script = edited ? { ...edited.script, dialect: setup.script.dialect } : setup.script;
  return withOptions(
    { ...setup, script, roles: [...setup.roles, ...newRoles], models: { ...models, aliases } },
    options,
  );
}

function isMeantToGoOn(folder: RunFolder): boolean {
  const { ended, paused } = folder.manifest();
  return !ended && !paused && !folder.orders().isPauseOrdered;
}

/** Takes the run's lock, and says so, unless a worker is going on with the run. */
async function takeOver(folder: RunFolder, notify: Notify): Promise<boolean> {
  const startedAt = performance.now();
  let hasTold = false;
  let isLocked = false;
  await waitUntil(async () => {
    isLocked = folder.lock.tryAcquire("command");
    const worker = folder.worker();
    if (isLocked || !worker) return isLocked;
    if (isMeantToGoOn(folder)) return true;
    const waitedMs = performance.now() - startedAt;
    if (waitedMs > 1500 && !hasTold)
      notify({ kind: "info", text: "Waiting for the model calls in flight, so that they are not paid for twice." });
    hasTold ||= waitedMs > 1500;
    if (waitedMs > PATIENCE_MS) await endProcess(worker, 0);
    return false;
  });
  return isLocked;
}

/** What people have decided and the run has yet to act on, and their skips. Only a plain `resume` of an ended run undoes those. */
function standingOrders(folder: RunFolder, { discarded, retried }: Changes): Order[] {
  if (folder.manifest().ended && retried === undefined) return [];
  const isLeftAlone = (task: string): boolean => task !== retried && !discarded.includes(task);
  const open = new Set(
    [...readProgress(folder).inbox.values()].flatMap(({ id, task }) => (isLeftAlone(task) ? [id] : [])),
  );
  return folder
    .orders()
    .read()
    .filter((order) => ("item" in order ? open.has(order.item) : order.kind === "skip" && isLeftAlone(order.task)));
}

/** The caller holds the lock. A crash part of the way leaves a run that the same command resumes. */
async function apply(folder: RunFolder, changes: Changes): Promise<void> {
  const { setup, edited, discarded, isRetry } = changes;
  const { ended, paused, ...manifest } = folder.manifest();
  const isNewPass = isRetry || ended !== undefined;
  const orders = folder.orders();
  const isChanged =
    isNewPass || paused || orders.isPauseOrdered || JSON.stringify(setup) !== JSON.stringify(folder.setup());
  await orders.liftPause();
  if (!isChanged) return;
  const pass = manifest.pass + Number(isNewPass);
  const nextOrders = new OrderBook(folder.file("orders"), pass);
  if (isNewPass) for (const order of standingOrders(folder, changes)) await nextOrders.give(order);
  await writeJson(folder.file("manifest"), { ...manifest, pass, revision: manifest.revision + 1 });
  await writeJson(folder.file("setup"), setup);
  if (edited) await writeDurably(folder.scriptCopy(edited.script.path), edited.source);
  await RunWriter.once(folder, (writer) =>
    writer.record({ journal: discarded.map((id) => ({ kind: "discard", id, pass })), events: [] }),
  );
}

/** `retried` is a task for whose sake a new pass begins, even if the run has not ended. */
export async function resumeFolder(folder: RunFolder, options: ResumeOptions, retried?: string): Promise<Run> {
  if (folder.worktrees().hasDiscardedWork) {
    throw new UsageError(
      `Run ${folder.runId} cannot go on: \`clean --force\` has discarded its worktrees. Start a new run.`,
    );
  }
  const { onNotice: notify = () => undefined, script, rerun = [] } = options;
  const cwd = resolve(options.cwd ?? ".");
  const edited = script === undefined ? undefined : loadScript(cwd, script);
  const discarded = rerun.map((reference) => findTask(folder, reference).id);
  const isNewPass = retried !== undefined || edited !== undefined || discarded.length > 0;
  const isTold = checkOptions(options) || isNewPass;
  const isServed = isMeantToGoOn(folder) && folder.worker() !== undefined;
  if (isTold || !isServed) {
    const changes = {
      setup: renewSetup(folder, options, edited, notify),
      edited,
      discarded,
      isRetry: isNewPass,
      retried,
    };
    await warnOfDrift(folder, cwd, edited, notify);
    await prepareEngine(notify);
    // A worker keeps what it was started with, so it makes way for a new one.
    if (isTold && folder.worker()) await pauseRun(folder);
    if (await takeOver(folder, notify)) await apply(folder, changes).finally(() => folder.lock.release());
  }
  const run = openFolder(folder);
  await ensureWorker(folder);
  return run;
}

/**
 * Continues a run from whatever state it is in. One that has ended gets another pass, which reuses every finished call
 * and tries the failed ones again.
 */
export async function resumeRun(reference: string, options: ResumeOptions = {}): Promise<Run> {
  return resumeFolder(findRun(resolve(options.cwd ?? "."), reference), options);
}
