// A worker process. It waits for an assignment from the host or a fleet member, and then serves that one run or session.
import { registerWorker } from "../engine/workers.js";
import type { Assignment } from "../host/api.js";
import { adoptEnvironment } from "../host/environment.js";
import { repairRecords } from "../project/records/catalog.js";
import { RunFolder } from "../project/records/run-folder.js";
import { Lifecycle } from "./lifecycle.js";
import { ParentLink } from "./parent-link.js";
import { TemporalThread } from "./temporal-thread.js";

/** False if the run has ended or paused, or has moved into or out of a fleet, since this worker was assigned. */
function shouldServe(folder: RunFolder, { kind }: Assignment): boolean {
  const { ended, paused } = folder.manifest();
  return !ended && !paused && (folder.fleet() !== undefined) === (kind === "workflow");
}

const link = new ParentLink();
const spareThread = process.argv.includes("--spare") ? new TemporalThread() : undefined;
const preloaded =
  spareThread &&
  import("./serve.js").then(({ preload }) => preload(spareThread, () => link.isAssigned)).catch(() => undefined);

const assignment = await link.assignment;
adoptEnvironment(assignment.environment);
const folder = new RunFolder(assignment.folder);
const lifecycle = new Lifecycle(folder, link);

if (assignment.kind === "activity") {
  await registerWorker(folder);
  await (await import("./activity-worker.js")).serveTasks(lifecycle);
} else if (lifecycle.tryLock() && shouldServe(folder, assignment)) {
  await registerWorker(folder);
  await link.confirmAssignment();
  const temporal = spareThread ?? new TemporalThread();
  repairRecords(folder.projectRoot);
  await preloaded;
  await (await import("./serve.js")).serve(lifecycle, temporal);
}
await lifecycle.exit();
