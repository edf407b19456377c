// The process that serves one run or session. Its argument is the folder of the records.
import { registerWorker } from "../engine/workers.js";
import { RunFolder } from "../project/records/run-folder.js";
import { loadPacked } from "./packed.js";
import { startWatchedThread } from "./runaway.js";

const folder = new RunFolder(process.argv[2] ?? "");

// The lock comes before the SDK, which is slow to load, so that the run shows as running at once.
if (folder.lock.tryAcquire("worker") && !folder.manifest().ended && !folder.manifest().paused) {
  const runaway = startWatchedThread();
  await registerWorker(folder.runId, folder.path);
  const { serve } = loadPacked("serve").exports as typeof import("./serve.js");
  await serve(folder.path, runaway);
}
process.exit(0);
