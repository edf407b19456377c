// Turns what a watched run's records say into notifications. It reads only what is already on disk, so it can tell of
// nothing that a crash then undoes, and any process can repeat it for one that has died.
import { existsSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { readInbox, readReport, runAwaitedBy } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { PRIVATE_FILE, syncFolder } from "../../project/system/files.js";
import { makePrivateFolder } from "../../project/system/folders.js";
import { digest } from "../../protocol/digest.js";
import { PAUSED_BY_USER } from "../../protocol/runs/control.js";
import { stateAfter } from "../../protocol/sessions/reducer.js";
import { isSettled } from "../../protocol/sessions/state.js";
import { notificationOf } from "./notification.js";
import type { Outbox, Watch } from "./outbox.js";
import { type RunNews, runMessage } from "./run-message.js";

/** Something to tell. Each of its `keys` is told once. */
type Fact = Omit<RunNews, "report"> & { keys: string[] };

function markOf(folder: RunFolder, key: string): string {
  return join(folder.file("notified"), digest(key));
}

/** The marks are in the run's records, so that they hold when another machine of a fleet takes the run. */
async function markTold(folder: RunFolder, keys: string[]): Promise<void> {
  makePrivateFolder(folder.file("notified"));
  for (const key of keys) writeFileSync(markOf(folder, key), "", { mode: PRIVATE_FILE });
  await syncFolder(folder.file("notified"));
}

function pauseKey(revision: number): string {
  return `paused/${revision}`;
}

/** Keeps the run's next pause from being told. */
export function skipPause(folder: RunFolder): Promise<void> {
  return markTold(folder, [pauseKey(folder.manifest().revision)]);
}

function pauseOf(folder: RunFolder, revision: number): Fact | undefined {
  // Unlike the manifest, the event has any key masked.
  const reason = folder.events().entries.findLast((event) => event.type === "run.paused")?.reason;
  // A chat pauses its session when the user leaves, and a session pauses with its run, which tells of that itself.
  if (folder.isSession && (reason === PAUSED_BY_USER.reason || runAwaitedBy(folder)?.manifest().paused))
    return undefined;
  return { event: "paused", keys: [pauseKey(revision)], reason, inbox: readInbox(folder) };
}

function interruptionOf(folder: RunFolder, watch: Watch): Fact | undefined {
  const events = folder.events().entries;
  if (folder.isSession && isSettled(stateAfter(events))) return undefined;
  const given = events.findLast((event) => event.type === "run.interrupted");
  const reason = given && given.at >= watch.at ? given.reason : undefined;
  // A fleet replaces a dead worker by itself, and keeps trying one that gives up.
  if (folder.fleet() && reason === undefined) return undefined;
  return {
    event: "interrupted",
    keys: [`interrupted/${folder.fleet() ? `${folder.manifest().revision}/${reason}` : watch.id}`],
    reason: reason ?? `Its worker is gone, and none has replaced it. ${folder.file("workerLog")} may say why.`,
    inbox: readInbox(folder),
  };
}

function waitOf(folder: RunFolder, pass: number): Fact {
  const inbox = readInbox(folder);
  return { event: "waiting", keys: inbox.map(({ id }) => `waiting/${pass}/${id}`), inbox };
}

/**
 * Queues what the run has not yet told, if it is watched. `isServed` says that it has a worker or is about to get one.
 * Otherwise, or if it has ended or paused, it can owe nothing more, and is no longer watched.
 */
export async function collect(outbox: Outbox, folder: RunFolder, { isServed }: { isServed: boolean }): Promise<void> {
  const watches = outbox.watches(folder.path);
  const latest = watches.at(-1);
  if (!latest || !folder.exists()) return outbox.unwatch(watches);
  const { ended, paused, pass, revision } = folder.manifest();
  let fact: Fact | undefined;
  if (ended) fact = { event: ended.status, keys: [`ended/${pass}`], inbox: [] };
  else if (paused) fact = pauseOf(folder, revision);
  else fact = isServed ? waitOf(folder, pass) : interruptionOf(folder, latest);

  const untold = fact?.keys.filter((key) => !existsSync(markOf(folder, key))) ?? [];
  if (fact && untold.length > 0) {
    const report = readReport(folder);
    // Whoever resumes a run collects first, so this is not lost.
    if (folder.manifest().revision !== revision) return;
    const { projectRoot: project, runId } = folder;
    const message = runMessage({ ...fact, report }, basename(project));
    await outbox.add(notificationOf({ ...message, project, key: [runId, ...untold].join() }), latest.queues);
    await markTold(folder, untold);
  }
  if (ended || paused || !isServed) outbox.unwatch(watches);
}
