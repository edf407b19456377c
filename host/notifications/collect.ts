// Turns what a watched run's records say into notifications. It reads only what is already on disk, so it can tell of
// nothing that a crash then undoes, and any process can repeat it for one that has died.
import { basename } from "node:path";
import { readInbox, readReport, runAwaitedBy } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { PAUSED_BY_USER } from "../../protocol/runs/control.js";
import { stateAfter } from "../../protocol/sessions/reducer.js";
import { isSettled } from "../../protocol/sessions/state.js";
import { isTold, markTold, pauseKey } from "./marks.js";
import { notificationOf } from "./notification.js";
import type { Outbox, Watch } from "./outbox.js";
import { type RunNews, runMessage } from "./run-message.js";

/** Something to tell. Each of its `keys` is told once. */
type Fact = Omit<RunNews, "report"> & { keys: string[] };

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
 * A run that only a `resume` can continue owes nothing more, and is no longer watched.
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

  const untold = fact?.keys.filter((key) => !isTold(folder, key)) ?? [];
  if (fact && untold.length > 0) {
    const report = readReport(folder);
    // Whoever resumes a run collects first, so this is not lost.
    if (folder.manifest().revision !== revision) return;
    const { projectRoot: project, runId } = folder;
    const message = runMessage({ ...fact, report }, basename(project));
    await outbox.add(notificationOf({ ...message, project, key: [runId, ...untold].join() }), latest.queues);
    await markTold(folder, untold);
  }
  if (ended || paused || (!isServed && !folder.fleet())) outbox.unwatch(watches);
}
