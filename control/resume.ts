import { ControlStore } from "../project/records/control-store.js";
import { readProgress } from "../project/records/report.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { RunWriter } from "../project/records/run-writer.js";
import { checkImportsAllowed } from "../project/scripts/imported-files.js";
import type { LoadedScript } from "../project/scripts/load.js";
import { writeDurably, writeJson } from "../project/system/files.js";
import { waitUntil } from "../project/system/wait.js";
import { UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import type { ControlMessage } from "../protocol/runs/control.js";
import { journalStateOf } from "../protocol/runs/journal.js";
import type { Setup } from "../protocol/runs/run.js";
import type { StaleChoice } from "../protocol/work/changes.js";
import { hideNextPause, notifyOf } from "./notify.js";
import { pauseRun } from "./pause.js";

/** How long to wait for a paused run's model calls in flight, before abandoning and repeating them. */
const DRAIN_TIMEOUT_MS = 30_000;

export interface ResumeRequest {
  setup: Setup;
  /** Pause a running worker, so that the changes apply now. */
  areUrgent: boolean;
  edited?: LoadedScript;
  discarded?: string[];
  /** Failures are tried again, even though the run has not ended. */
  isRetry?: boolean;
  /** The id of the task that `stepflow retry` named. */
  retried?: string;
  onStale?: StaleChoice;
  /** The id of the session that takes over the run. */
  session?: string;
}

export function shouldBeRunning(folder: RunFolder): boolean {
  const { ended, paused } = folder.manifest();
  return !ended && !paused && !folder.controls().isPauseRequested;
}

export function checkResumable(folder: RunFolder): void {
  if (!folder.worktrees().hasDiscardedWork) return;
  throw new UsageError(
    `Run ${folder.runId} cannot go on: \`clean --force\` has discarded its worktrees. Start a new run.`,
  );
}

/** Waits for the run's lock and returns true. Returns false if a worker is still running the run. */
async function takeOver(folder: RunFolder, notify: Notify): Promise<boolean> {
  const startedAt = performance.now();
  let hasTold = false;
  let isLocked = false;
  await waitUntil(async () => {
    isLocked = !folder.stopLock.holder() && folder.lock.tryAcquire("command");
    const worker = folder.worker();
    if (isLocked || !worker) return isLocked;
    if (shouldBeRunning(folder)) return true;
    const waitedMs = performance.now() - startedAt;
    if (waitedMs > 1500 && !hasTold)
      notify({ kind: "info", text: "Waiting for the model calls in flight, so that they are not paid for twice." });
    hasTold ||= waitedMs > 1500;
    if (waitedMs > DRAIN_TIMEOUT_MS) await folder.lock.endWorker();
    return false;
  });
  return isLocked;
}

/**
 * The control messages to carry into the next pass: skips, and decisions not yet acted on. A plain `resume` of an ended
 * run carries none.
 */
function pendingControls(folder: RunFolder, { discarded = [], retried }: ResumeRequest): ControlMessage[] {
  if (folder.manifest().ended && retried === undefined) return [];
  const isLeftAlone = (task: string): boolean => task !== retried && !discarded.includes(task);
  const open = new Set(
    [...readProgress(folder).inbox.values()].flatMap(({ id, task }) => (isLeftAlone(task) ? [id] : [])),
  );
  return folder
    .controls()
    .read()
    .filter((message) =>
      "item" in message ? open.has(message.item) : message.kind === "skip" && isLeftAlone(message.task),
    );
}

/** Writes the request to the records. The caller holds the lock. After a crash midway, the command can be repeated. */
async function apply(folder: RunFolder, request: ResumeRequest): Promise<void> {
  const { ended, paused, ...manifest } = folder.manifest();
  const {
    setup,
    edited,
    discarded = [],
    isRetry = false,
    onStale = manifest.onStale,
    session = manifest.session,
  } = request;
  const isNewPass = isRetry || ended !== undefined;
  const controls = folder.controls();
  const isChanged =
    isNewPass ||
    paused ||
    onStale ||
    controls.isPauseRequested ||
    JSON.stringify(setup) !== JSON.stringify(folder.setup());
  await controls.liftPause();
  if (!isChanged && session === manifest.session) return;
  const pass = manifest.pass + Number(isNewPass);
  const nextControls = new ControlStore(folder.file("controls"), pass);
  if (isNewPass) for (const message of pendingControls(folder, request)) await nextControls.add(message);
  await writeJson(folder.file("manifest"), { ...manifest, session, onStale, pass, revision: manifest.revision + 1 });
  await writeJson(folder.file("setup"), setup);
  if (edited) await writeDurably(folder.scriptCopy(edited.script.path), edited.source);
  await RunWriter.once(folder, (writer) =>
    writer.record({ journal: discarded.map((id) => ({ kind: "discard", id, pass })), events: [] }),
  );
}

/**
 * Makes the script restart from the top with the current journal, and returns the number of the pass that it will run
 * in. A new pass keeps the deadlines of running timers. The caller holds the lock.
 */
export async function restartScript(folder: RunFolder, isNewPass: boolean): Promise<number> {
  const manifest = folder.manifest();
  if (!isNewPass) {
    await writeJson(folder.file("manifest"), { ...manifest, revision: manifest.revision + 1 });
    return manifest.pass;
  }
  const { deadlines, results } = journalStateOf(folder.journal(), manifest.pass);
  const ended = new Set(results.map(({ id }) => id));
  const pass = manifest.pass + 1;
  await apply(folder, { setup: folder.setup(), areUrgent: false, isRetry: true });
  const journal = Object.entries(deadlines).flatMap(([id, at]) =>
    ended.has(id) ? [] : [{ kind: "deadline", id, pass, at } as const],
  );
  await RunWriter.once(folder, (writer) => writer.record({ journal, events: [] }));
  return pass;
}

/** Prepares a run or a session, in any state, for a worker to continue it. */
export async function prepareResume(folder: RunFolder, request: ResumeRequest, notify: Notify): Promise<void> {
  if (request.edited) checkImportsAllowed(request.edited.script, request.setup, folder.projectRoot);
  const before = folder.manifest().ended;
  // A running worker never reloads its settings, so it must exit for changes to apply.
  if (request.areUrgent && folder.worker()) {
    if (shouldBeRunning(folder)) await hideNextPause(folder);
    await pauseRun(folder);
  }
  if (!(await takeOver(folder, notify))) return;
  try {
    const { ended, paused } = folder.manifest();
    // A crash may have left this untold, and the manifest is about to lose it.
    if (ended || paused) await notifyOf(folder);
    if (ended?.status === "stopped" && ended.at !== before?.at)
      throw new UsageError(`${folder.runId} was stopped meanwhile. To go on all the same, give the command again.`);
    await apply(folder, request);
  } finally {
    folder.lock.release();
  }
}
