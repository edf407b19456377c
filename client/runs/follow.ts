import { setTimeout as sleep } from "node:timers/promises";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { ensureWorker } from "./worker.js";

const POLL_MS = 25;
/** A worker that dies this often with nothing to show for it will die again. */
const MAX_FRUITLESS_REVIVALS = 3;

/**
 * The events of the run's current pass, from its start until it ends, pauses or is interrupted. A worker that dies is started
 * again, unless it left on purpose, and said so, after the time `since`.
 */
export async function* follow(folder: RunFolder, since: number): AsyncGenerator<RunEvent> {
  const ofThisPass = `${folder.manifest().pass}/`;
  let offset = 0;
  let revivals = 0;
  let hasLeft = false;
  for (;;) {
    // Read before the events, so that none written before the end is missed.
    const isHeld = folder.lock.holder() !== undefined;
    const { ended, paused, pass } = folder.manifest();
    const { entries, end } = folder.events(offset);
    offset = end;
    for (const event of entries) {
      if (!event.id.startsWith(ofThisPass) || (event.type === "run.interrupted" && event.at < since)) continue;
      hasLeft = event.type === "run.interrupted";
      if (event.type === "task.ended") revivals = 0;
      yield event;
    }
    if (`${pass}/` !== ofThisPass || paused || (!isHeld && (ended || hasLeft))) return;
    if (isHeld) await sleep(POLL_MS);
    else if (revivals++ < MAX_FRUITLESS_REVIVALS) await ensureWorker(folder);
    else {
      const reason = `Its worker keeps dying. ${folder.file("workerLog")} may say why.`;
      yield { type: "run.interrupted", reason, id: `${ofThisPass}abandoned`, at: Date.now() };
      return;
    }
  }
}
