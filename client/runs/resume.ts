import { resolve } from "node:path";
import { displayPath } from "../../project/paths.js";
import { findRun } from "../../project/records/catalog.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { RunWriter } from "../../project/records/run-writer.js";
import { type LoadedScript, loadScript } from "../../project/scripts/saved.js";
import { readJson, readUserText, writeDurably, writeJson } from "../../project/system/files.js";
import { endProcess } from "../../project/system/processes.js";
import { waitUntil } from "../../project/system/wait.js";
import { changesBetween, type Snapshot, takeSnapshot } from "../../project/workspace/snapshot.js";
import type { Notify } from "../../protocol/notices.js";
import type { RunSetup } from "../../protocol/runs/run.js";
import { plural } from "../../protocol/text.js";
import { prepareEngine } from "../engine.js";
import { findTask } from "../inspect.js";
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

function hasScriptChanged(folder: RunFolder, path: string): boolean {
  try {
    return readUserText(path) !== readUserText(folder.scriptCopy(path));
  } catch {
    return false;
  }
}

async function warnOfDrift(folder: RunFolder, cwd: string, { setup, edited }: Changes, notify: Notify): Promise<void> {
  const { path } = setup.script;
  if (!edited && hasScriptChanged(folder, path)) {
    const file = displayPath(cwd, path);
    notify({
      kind: "warning",
      text: `${file} has changed, and the run keeps the script that it started with. To take the new one, add --script ${file}`,
    });
  }
  const before = folder.manifest().ended && readJson<Snapshot | null>(folder.file("snapshot"));
  const now = before && (await takeSnapshot(folder.projectRoot));
  const changed = now ? changesBetween(before, now).filter((file) => resolve(folder.projectRoot, file) !== path) : [];
  if (changed.length === 0) return;
  const named = `${changed.slice(0, 3).join(", ")}${changed.length > 3 ? ` and ${plural(changed.length - 3, "more file")}` : ""}`;
  notify({
    kind: "warning",
    text: `Files have changed since the run ended: ${named}. Finished results are reused all the same. To discard one, add --rerun <task>.`,
  });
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
    const { ended, paused } = folder.manifest();
    if (!ended && !paused && !folder.orders().isPauseOrdered) return true;
    const waitedMs = performance.now() - startedAt;
    if (waitedMs > 1500 && !hasTold)
      notify({ kind: "info", text: "Waiting for the model calls in flight, so that they are not paid for twice." });
    hasTold ||= waitedMs > 1500;
    if (waitedMs > PATIENCE_MS) await endProcess(worker, 0);
    return false;
  });
  return isLocked;
}

/** The caller holds the lock. A crash part of the way leaves a run that the same command resumes. */
async function apply(folder: RunFolder, { setup, edited, discarded, isRetry }: Changes): Promise<void> {
  const { ended, paused, ...manifest } = folder.manifest();
  const isNewPass = isRetry || ended !== undefined;
  const orders = folder.orders();
  const isChanged =
    isNewPass || paused || orders.isPauseOrdered || JSON.stringify(setup) !== JSON.stringify(folder.setup());
  await orders.liftPause();
  if (!isChanged) return;
  const pass = manifest.pass + Number(isNewPass);
  await writeJson(folder.file("manifest"), { ...manifest, pass, revision: manifest.revision + 1 });
  await writeJson(folder.file("setup"), setup);
  if (edited) await writeDurably(folder.scriptCopy(edited.script.path), edited.source);
  const writer = await RunWriter.open(folder);
  await writer
    .record({ journal: discarded.map((id) => ({ kind: "discard", id, pass })), events: [] })
    .finally(() => writer.close());
}

/** `isRetry` begins a new pass even if the run has not ended and nothing else asks for one. */
export async function resumeFolder(folder: RunFolder, options: ResumeOptions, isRetry = false): Promise<Run> {
  const { onNotice: notify = () => undefined, script, rerun = [] } = options;
  const cwd = resolve(options.cwd ?? ".");
  const edited = script === undefined ? undefined : loadScript(cwd, script);
  const discarded = rerun.map((reference) => findTask(folder, reference).id);
  const isNewPass = isRetry || edited !== undefined || discarded.length > 0;
  const isTold = checkOptions(options) || isNewPass;
  const { ended, paused } = folder.manifest();
  const isServed = folder.worker() !== undefined && !ended && !paused && !folder.orders().isPauseOrdered;
  if (isTold || !isServed) {
    const changes = { setup: renewSetup(folder, options, edited, notify), edited, discarded, isRetry: isNewPass };
    await warnOfDrift(folder, cwd, changes, notify);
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
