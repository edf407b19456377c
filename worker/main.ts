// The process that serves one run or session. Its arguments are the folder of the records, and its role in a fleet.
import { registerWorker } from "../engine/workers.js";
import { RunFolder } from "../project/records/run-folder.js";
import { loadPacked } from "./packed.js";
import { startWatchedThread } from "./runaway.js";

const [path = "", role] = process.argv.slice(2);
const folder = new RunFolder(path);
const exit = (): never => process.exit(0);

async function load(): Promise<typeof import("./service.js")> {
  await registerWorker(folder.runId, path);
  return loadPacked("service").exports as typeof import("./service.js");
}

/** A fleet's lead leaves a run alone that has just been taken out of the fleet, and the other way round. */
function isOurs(): boolean {
  const { ended, paused } = folder.manifest();
  return !ended && !paused && (folder.fleet() !== undefined) === (role === "lead");
}

if (role) {
  process.stdin.on("end", exit).resume();
  // Other hosts cannot see that this process has gone.
  process.on("exit", () => folder.lock.release());
}
if (role === "hand") {
  await (await load()).lendHand(path);
} else if (folder.lock.tryAcquire("worker", exit) && isOurs()) {
  // The lock has come before the SDK, which is slow to load, so that the run shows as running at once.
  const runaway = startWatchedThread();
  await (await load()).serve(path, runaway);
}
exit();
